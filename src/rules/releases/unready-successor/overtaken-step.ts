/** A step of the Deployment controller that a scale has overtaken, and that would now leave the controller stuck. */
import { isOwnedBy } from "../../../kube/meta.js";
import { isSizedFor, setStuckScaling } from "../../../releases/stuck-scaling.js";
import { replicaSetsOf } from "../../../store/owned.js";
import { NONE } from "../../../util/json.js";
import type { Context, Finding } from "../../rule.js";
import type { Removal } from "../../shared/removal.js";
import { deploymentQuery, ofDeployment, othersOf } from "./step-reads.js";

/** The scale wakes the controller, so it does step again. A step that we have delayed is owed a look at the live objects. */
export function judgeOvertakenStep({ before, after = before, left }: Removal, context: Context): readonly Finding[] {
  const { cluster, isRerun } = context;
  const query = deploymentQuery(before);
  const deployment = isRerun ? context.live(query).records?.[0] : cluster.get(query.kind, query.namespace, query.name);
  if (deployment === undefined || !isOwnedBy(before, deployment) || isSizedFor(after, deployment.replicas)) return NONE;
  const sets = isRerun ? context.live(ofDeployment("ReplicaSet", before)).records : replicaSetsOf(deployment, cluster);
  if (sets === undefined || !setStuckScaling(deployment, [after, ...othersOf(before, deployment, sets)])) return NONE;
  return [
    {
      harm: "stall",
      isCertain: true,
      takesLastPod: left === 0,
      message: `${deployment.name} was scaled to ${deployment.replicas} during this step of ${before.name}, which would now block its later rollouts.`,
      fix: "The controller takes a new step by itself.",
    },
  ];
}
