/** The pods on both sides where one release takes over from others. */

import { belongsTo, isActive, type Pod } from "../../../kinds/pod.js";
import type { Workload } from "../../../kube/workload.js";
import { type EffectivePod, effectivePodsOf } from "../../../scheduling/effective-pod.js";
import { podsOf } from "../../../scheduling/running-pods.js";
import type { ClusterView } from "../../../store/cluster-view.js";
import type { LedgerPod, PodLedger } from "../../../store/pod-ledger.js";
import type { Context } from "../../rule.js";

export interface Handover {
  readonly successor: Workload;
  readonly old: readonly Workload[];
  /** The successor's pods that are neither finished nor terminating. */
  readonly newPods: readonly Pod[];
  /** The old pods that go only if their release shrinks further. */
  readonly staying: readonly Pod[];
  /** The old pods that still hold their place, and are on their way out. */
  readonly leaving: readonly Pod[];
}

/**
 * What a new pod has to do with the old pods' place. It is "independent" of it once it has a node, or where it could
 * not start even with them gone. With "has-room" it would start beside them, unless that room is lost first.
 */
export type Need = "independent" | "has-room" | "needs-old-pods" | { readonly unknown: string };

/** Time for the kubelet to remove a pod once its grace period has ended. */
const OVERDUE_MS = 10_000;

/** `pods` were read live, and may include those of other workloads. */
export function toHandover(
  successor: Workload,
  old: readonly Workload[],
  pods: readonly Pod[],
  context: Context,
): Handover {
  const ofOld = old.map((release) => {
    const own = pods.filter((pod) => !pod.finished && belongsTo(pod, release));
    // A controller removes unready pods first. A pod that is past its deletion deadline may stay for ever.
    const active = own.filter(isActive).sort((a, b) => Number(b.ready) - Number(a.ready));
    const kept = new Set(release.kind === "DaemonSet" ? active : active.slice(0, release.replicas));
    const stays = (pod: Pod): boolean => kept.has(pod) || (pod.deletionDeadline ?? Infinity) + OVERDUE_MS < context.now;
    return { staying: own.filter(stays), leaving: own.filter((pod) => !stays(pod)) };
  });
  return {
    successor,
    old,
    newPods: pods.filter((pod) => isActive(pod) && belongsTo(pod, successor)),
    staying: ofOld.flatMap(({ staying }) => staying),
    leaving: ofOld.flatMap(({ leaving }) => leaving),
  };
}

/** The pod that the successor's template will make. The old pods show what other webhooks do to it. */
export function nextPodOf(successor: Workload, old: readonly Workload[], cluster: ClusterView): EffectivePod {
  return effectivePodsOf(successor.template, old[0] ?? successor, cluster)[0];
}

/** The pods of both sides in the ledger: those that stay, and all others, which are no obstacle to a new pod. */
export function inLedger(
  { successor, old, staying }: Handover,
  ledger: PodLedger,
  { cluster }: Context,
): { staying: LedgerPod[]; others: LedgerPod[] } {
  const names = new Set(staying.map(({ name }) => name));
  const all = [successor, ...old].flatMap((release) => podsOf(release, cluster, ledger));
  return { staying: all.filter(({ name }) => names.has(name)), others: all.filter(({ name }) => !names.has(name)) };
}
