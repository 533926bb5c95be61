/** What would keep the pods of an earlier revision from starting again. */

import type { Judgement } from "../../engine/verdict.js";
import type { PodSpec } from "../../kube/pod-spec.js";
import { toPodSpec } from "../../kube/pod-spec.js";
import { formatQuantity } from "../../kube/quantity.js";
import { entriesOf } from "../../kube/resources.js";
import { effectivePodsOf, podAsWritten } from "../../scheduling/effective-pod.js";
import { chargeOf, costUnder, surelyCovers, usedByOthers } from "../../scheduling/quota.js";
import { deployToolOf } from "../../senders/recognise.js";
import type { JsonObject } from "../../util/json.js";
import { asObject, mapObjects, NONE, sameValue } from "../../util/json.js";
import type { Cause, RolloutState } from "./explanation.js";
import type { Revision } from "./revisions.js";
import { roomTaken } from "./room.js";
import { scan } from "./scan.js";

/** What these find stops a template's pods whatever else runs. */
export const TEMPLATE_RULES = ["missing-reference", "never-fits", "unit-mistake", "quota", "limit-range"];

const ROOM_CAUSES: readonly Cause["cause"][] = ["unschedulable", "quota"];

const ofContainers = (spec: JsonObject, ...fields: string[]): unknown =>
  [spec.initContainers, spec.containers].map((list) => mapObjects(list, (each) => fields.map((field) => each[field])));

/** The part of a pod spec that decides whether it meets a cause. For any other cause, that is all of it. */
const DECIDED_BY: Readonly<Partial<Record<Cause["cause"], (spec: JsonObject) => unknown>>> = {
  "image-pull": (spec) => [
    ofContainers(spec, "image", "imagePullPolicy"),
    spec.imagePullSecrets,
    spec.serviceAccountName,
  ],
  quota: (spec) => [ofContainers(spec, "resources"), spec.resources, spec.priorityClassName, spec.runtimeClassName],
  unschedulable: (spec) => ({ ...spec, initContainers: [], containers: ofContainers(spec, "resources", "ports") }),
};

/** A revision's template as a record, and as it was written. A snapshot has only the record, of a ReplicaSet. */
interface Earlier {
  readonly template: PodSpec | undefined;
  readonly written: JsonObject | undefined;
}

export async function templateOf({ kind, name }: Revision, { workload, sets, source }: RolloutState): Promise<Earlier> {
  const object = await source.objectOf(kind, { namespace: workload.namespace, name });
  const written = object && asObject(asObject(asObject(object.data).spec ?? object.spec).template);
  const template = written
    ? toPodSpec(written, workload.template.path)
    : sets.find((set) => set.name === name)?.template;
  return { template, written };
}

/** Why new pods of an earlier revision would fail, where that can be seen. */
export async function obstacleTo(
  { template, written: earlier }: Earlier,
  causes: readonly Cause[],
  rollout: RolloutState,
): Promise<string | undefined> {
  const { workload, current, source } = rollout;
  // A deploy tool's rollback also brings back the ConfigMaps and Secrets of that time.
  const restoresMore = deployToolOf(workload) !== undefined;

  const { findings } = template ? await scan({ ...workload, template }, rollout) : { findings: NONE };
  const fault = findings.find(({ rule, action }) =>
    rule === "missing-reference" ? !restoresMore : action === "deny" && TEMPLATE_RULES.includes(rule),
  );
  if (fault !== undefined) return fault.message;
  // `rollout undo` leaves the replicas as they are, and an earlier revision may lack the room for them too.
  const lacksOnlyRoom = (current?.ready ?? 0) > 0 && causes.every(({ cause }) => ROOM_CAUSES.includes(cause));
  const shortage = lacksOnlyRoom && !restoresMore ? findings.find(isShortage) : undefined;
  if (shortage !== undefined) return shortage.message;
  const holdsNothing = template && !restoresMore && workload.ready === 0;
  const taken = holdsNothing ? (quotaTaken(template, rollout) ?? (await roomTaken(template, rollout))) : undefined;
  if (taken !== undefined) return taken;

  const kind = (["Deployment", "StatefulSet", "DaemonSet"] as const).find((each) => each === workload.kind);
  const own = kind && earlier && (await source.objectOf(kind, workload));
  if (!own) return undefined;
  const [before, after] = [asObject(earlier.spec), asObject(asObject(asObject(own.spec).template).spec)];
  const isShared = ({ cause }: Cause): boolean => {
    const partOf = DECIDED_BY[cause];
    return partOf ? sameValue(partOf(before), partOf(after)) : !restoresMore && sameValue(before, after);
  };
  const faults = causes.filter(({ cause }) => cause !== "held" && cause !== "not-ready");
  return faults.length > 0 && faults.every(isShared) ? "It does not differ in what is failing." : undefined;
}

function isShortage({ rule, path }: Judgement): boolean {
  return rule === "surge-deadlock" || path?.at(-1) === "replicas";
}

/** The same release may have given the quota that an earlier template needs to another workload. */
function quotaTaken(template: PodSpec, { workload, pods, source }: RolloutState): string | undefined {
  const { cluster } = source.state;
  const [pod] = effectivePodsOf(template, workload, cluster);
  for (const quota of cluster.list("ResourceQuota", workload.namespace)) {
    for (const [key, hard] of pods && surelyCovers(quota, pod) ? entriesOf(quota.hard) : NONE) {
      const own = (pods ?? NONE).reduce((sum, each) => sum + costUnder(quota, key, podAsWritten(each.podSpec)), 0n);
      const [needed, others] = [chargeOf(pod, key), usedByOthers(quota, key, own)];
      if (needed === 0n || needed + others <= hard) continue;
      const [needs, used, most] = [needed, others, hard].map((amount) => formatQuantity(key, amount));
      return `One of its pods needs ${needs} of ${key}, and others now use ${used} of the ${most} that ResourceQuota ${quota.name} allows.`;
    }
  }
  return undefined;
}
