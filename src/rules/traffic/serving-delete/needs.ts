/** Deleting a ConfigMap, Secret, claim or account without which a serving app's next pod cannot start. */

import type { ObjectRef } from "../../../kube/meta.js";
import { countAnnotation } from "../../../kube/meta.js";
import type { Workload } from "../../../kube/workload.js";
import { wantsPods } from "../../../kube/workload.js";
import { FAMILY_KINDS } from "../../../releases/family-index.js";
import { REVISION_ANNOTATION } from "../../../releases/order.js";
import { NONE } from "../../../util/json.js";
import type { Context, Finding } from "../../rule.js";
import { isStrict } from "../../shared/strict.js";
import { needs } from "../../shared/workload-references.js";
import { howToRetire } from "../retire.js";
import { confirmed, firstApp, hasCachedService, readAgain, readyWorkloads } from "./apps.js";
import { describeApps, outageOf } from "./findings.js";

/** How many workloads without a ready pod are read again. */
const MOST_RESTARTING = 8;

export function judgeNeeded(ref: ObjectRef, context: Context): readonly Finding[] {
  const isDependent = (workload: Workload): boolean => !isRevision(workload) && needs(workload, ref);
  const cached = readyWorkloads(ref.namespace, context).filter(
    (each) => isDependent(each) && hasCachedService(each, context),
  );
  // Outside strict, `strands-workloads` says all that there is to say.
  const strict = confirmed(cached, context).filter((each) => isDependent(each) && isStrict(each, context));
  if (strict.length === 0 && ref.kind === "ServiceAccount")
    strict.push(...restarting(ref.namespace, isDependent, context));
  const first = firstApp(strict, context);
  if (first === undefined) return NONE;
  const message = `Without ${ref.kind} ${ref.name}, no pod can start for ${describeApps(first, strict.length - 1)}.`;
  const fix = `Change it in place, or take it out of the template first. ${howToRetire(strict)}`;
  return [outageOf(first.workload, "routine", message, fix)];
}

/**
 * The strict workloads that an update has left with no ready pod for now. A tool's rollback cannot take an account out
 * of a template, since the API server fills it in again from an older field, and then deletes it while the pods restart.
 */
function restarting(namespace: string, isDependent: (workload: Workload) => boolean, context: Context): Workload[] {
  const isGuarded = (each: Workload): boolean => isDependent(each) && isStrict(each, context) && wantsPods(each);
  const cached = context.untracked(() =>
    FAMILY_KINDS.flatMap((kind) => context.cluster.list(kind, namespace)).filter(
      (each) => isGuarded(each) && hasCachedService(each, context),
    ),
  );
  return readAgain(cached.slice(0, MOST_RESTARTING), context).filter((each) => isGuarded(each) && isUpdated(each));
}

function isUpdated(workload: Workload): boolean {
  const { isStatusBehind, stateful } = workload;
  const revision = countAnnotation(workload, REVISION_ANNOTATION) ?? 0;
  return isStatusBehind || revision > 1 || stateful?.currentRevision !== stateful?.updateRevision;
}

/** Its current template is in its owner, such as a Rollout, which may have dropped the reference already. */
function isRevision({ kind, owner }: Workload): boolean {
  return kind === "Pod" || (owner !== undefined && (kind === "ReplicaSet" || kind === "ReplicationController"));
}
