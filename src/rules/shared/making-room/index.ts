/** Whether a successor's pods need what the old pods hold: room, quota, a host port, a topology domain or a claim. */

import type { Pod } from "../../../kinds/pod.js";
import type { PodSpec } from "../../../kube/pod-spec.js";
import type { Workload } from "../../../kube/workload.js";
import { accessOf, sharedClaims } from "../../../scheduling/conflicts.js";
import { effectivePodsOf } from "../../../scheduling/effective-pod.js";
import { firstHangOf } from "../../../scheduling/rollout.js";
import { NONE } from "../../../util/json.js";
import type { Context } from "../../rule.js";
import { soundLedger } from "../ledger.js";
import { livePods, podsQuery } from "../removal.js";
import { type Handover, type Need, nextPodOf, toHandover } from "./handover.js";
import { nodeNeed } from "./node-room.js";
import { quotaNeed, quotaNeedOfTemplates } from "./quota-room.js";

/** Undefined where that cannot be told. It may ask the engine to wait for the cluster. */
export function needsOldPods(successor: Workload, old: readonly Workload[], context: Context): boolean | undefined {
  const releases = [successor, ...old];
  context.prefetch(releases.map(podsQuery));
  const lists = releases.map((release) => livePods(release, context));
  const pods = lists.every((list) => list !== undefined) ? lists.flat() : undefined;
  const handover = toHandover(successor, old, pods ?? NONE, context);
  // A StatefulSet's claims show only on its pods.
  const wanted = [successor.template, ...handover.newPods.slice(0, 1).map(({ podSpec }) => podSpec)];
  const held = [...old.map(({ template }) => template), ...handover.staying.map(({ podSpec }) => podSpec)];
  if (wanted.some((next) => held.some((each) => sharesSingleWriterClaim(next, each, successor.namespace, context))))
    return true;
  const need = needOf(successor, old, pods, context);
  return typeof need === "string" ? need === "needs-old-pods" : undefined;
}

/** A claim of unknown access mode counts, since an app may lock its files on any volume. */
export function sharesSingleWriterClaim(a: PodSpec, b: PodSpec, namespace: string, { cluster }: Context): boolean {
  return sharedClaims(a, b).some((claim) => accessOf(claim, namespace, cluster) !== "many");
}

/** Claims aside. `pods` are those of both sides, read live, and undefined for a source that holds no pods. */
export function needOf(
  successor: Workload,
  old: readonly Workload[],
  pods: readonly Pod[] | undefined,
  context: Context,
): Need {
  if (pods === undefined) return needOfTemplates(successor, old, context);
  const handover = toHandover(successor, old, pods, context);
  // A template that names its node gives each pod one, whether or not the kubelet then finds room for it.
  const isPinned = successor.template.nodeName !== undefined && soundLedger(context) !== undefined;
  if (!isPinned && handover.newPods.some(({ podSpec }) => podSpec.nodeName !== undefined)) return "independent";
  return (handover.newPods.length === 0 ? admissionNeed(handover, context) : undefined) ?? nodeNeed(handover, context);
}

/** Undefined where the API server will admit a new pod. */
function admissionNeed(handover: Handover, context: Context): Need | undefined {
  const failure = handover.successor.replicaFailure;
  if (failure !== undefined && !failure.includes("exceeded quota")) return "independent";
  const need = quotaNeed(handover, context);
  if (need !== undefined || failure === undefined || handover.leaving.length > 0) return need;
  context.waitForCluster();
  return { unknown: "a quota refuses its new pod, which seems to fit" };
}

function needOfTemplates(successor: Workload, old: readonly Workload[], context: Context): Need {
  const { cluster } = context;
  const { namespace } = successor;
  const byQuota = quotaNeedOfTemplates(successor, old, context);
  if (byQuota !== undefined) return byQuota;
  const next = nextPodOf(successor, old, cluster);
  const blocks = (release: Workload): boolean => {
    const [pod] = effectivePodsOf(release.template, release, cluster);
    const replicas = release.kind === "DaemonSet" ? release.scheduled : release.replicas;
    return firstHangOf({ cluster, namespace, old: pod, next, replicas, unavailable: 0 }) !== undefined;
  };
  return old.some(blocks) ? "needs-old-pods" : "independent";
}
