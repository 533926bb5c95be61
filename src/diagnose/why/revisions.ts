/** A workload's revisions, and what shows that each has served. */
import type { ControllerRevision } from "../../kinds/controller-revision.js";
import { belongsTo, isActive, type Pod } from "../../kinds/pod.js";
import { countAnnotation, isOwnedBy } from "../../kube/meta.js";
import { servingPods } from "../../kube/workload.js";
import { REVISION_ANNOTATION, revisionsOldestFirst } from "../../releases/order.js";
import { hasServed } from "../../releases/served.js";
import { isOrdered, revisionOf } from "../../rules/shared/statefulset-pods.js";
import { compare } from "../../util/compare.js";
import { NONE } from "../../util/json.js";
import type { RolloutState } from "./explanation.js";

export interface Revision {
  readonly kind: "ReplicaSet" | "ControllerRevision";
  readonly name: string;
  readonly number: number;
  readonly createdAt: string | undefined;
  /** It has the workload's template. */
  readonly isCurrent: boolean;
  readonly pods: readonly Pod[];
  readonly ready: number;
  readonly hasServed: boolean;
}

/** Oldest first. */
export async function revisionsOf(rollout: RolloutState): Promise<Revision[]> {
  const { workload, sets, current, pods = NONE, source } = rollout;
  const { kind, namespace, selector, identity, stateful } = workload;
  const active = pods.filter(isActive);
  if (kind !== "StatefulSet" && kind !== "DaemonSet") {
    return sets.map((set) => ({
      kind: "ReplicaSet",
      name: set.name,
      number: countAnnotation(set, REVISION_ANNOTATION) ?? 0,
      createdAt: set.createdAt,
      isCurrent: set === current,
      pods: active.filter((pod) => belongsTo(pod, set)),
      ready: servingPods(set),
      hasServed: hasServed(set),
    }));
  }
  const all = await source.state.cluster.read({ kind: "ControllerRevision", namespace, selector });
  const own = revisionsOldestFirst(all?.filter((revision) => isOwnedBy(revision, workload)) ?? NONE);
  const completed = own.find(({ name }) => name === stateful?.currentRevision);
  const wasCompleted = completed !== undefined && (await hasCompleted(completed, own, rollout));
  return own.map((revision) => {
    // A DaemonSet's pods carry only the hash that ends the revision's name.
    const its = active.filter((pod) => revisionOf(pod) !== "" && revision.name.endsWith(revisionOf(pod)));
    const ready = its.filter((pod) => pod.ready).length;
    return {
      kind: "ControllerRevision",
      name: revision.name,
      number: revision.revision,
      createdAt: revision.createdAt,
      isCurrent: revision.identity.equals(identity),
      pods: its,
      ready,
      hasServed: ready > 0 || (revision === completed && wasCompleted && its.length === 0),
    };
  });
}

/**
 * A StatefulSet's `currentRevision` moves on only once every pod is ready, but it starts at the first revision, whatever
 * that does. An ordered set replaces a pod only while all are ready, so there the controller's Event is the proof.
 */
async function hasCompleted(
  { createdAt = "" }: ControllerRevision,
  all: readonly ControllerRevision[],
  { workload, source }: RolloutState,
): Promise<boolean> {
  if (all.some((other) => compare(other.createdAt ?? "", createdAt) < 0)) return true;
  if (!isOrdered(workload) || all.length < 2) return false;
  return (await source.eventsOf(workload)).some(({ reason }) => reason === "SuccessfulDelete");
}
