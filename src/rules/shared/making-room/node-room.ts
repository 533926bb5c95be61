/** Whether some node takes a new pod beside the old ones. The scheduler's messages are never read: their words vary. */

import type { Node } from "../../../kinds/node.js";
import type { Pod } from "../../../kinds/pod.js";
import { isDeleting } from "../../../kube/meta.js";
import type { PodSpec } from "../../../kube/pod-spec.js";
import { isDevice } from "../../../kube/resources.js";
import { antiAffinityKeys } from "../../../scheduling/conflicts.js";
import { podAsWritten } from "../../../scheduling/effective-pod.js";
import { FreeRoom } from "../../../scheduling/free-room.js";
import { type NewPod, newPodOf, priorityOf } from "../../../scheduling/new-pod.js";
import { HOSTNAME, nodesByName } from "../../../scheduling/node-groups.js";
import { terminatingOn } from "../../../scheduling/running-pods.js";
import { roomAmongWaiting } from "../../../scheduling/waiting-pods.js";
import { STEPS_PER_RULE } from "../../../util/work-budget.js";
import type { Context } from "../../rule.js";
import { liveLedger, soundLedger } from "../ledger.js";
import { boundVolumes } from "../volumes.js";
import { type Handover, inLedger, type Need, nextPodOf } from "./handover.js";
import { hasRoomOnSomeNodes } from "./sampled-room.js";

/** Without the ledger, the pods of at most this many nodes are read. */
const MOST_NODES_READ = 6;
/** Once a pod has waited this long for room that seems free, the scheduler knows something that we do not. */
const LONGEST_BACKOFF_MS = 10_000;
const NOW = { schedulableNow: true };
const UNMODELLED = "its new pod has affinity, a device claim or a volume that only the scheduler can place";

/** For a successor none of whose pods has a node. */
export function nodeNeed(handover: Handover, context: Context): Need {
  const { successor, newPods } = handover;
  const [made] = newPods;
  const podSpec = made?.podSpec ?? successor.template;
  const unknown = (reason: string): Need => {
    if (made?.unschedulable === undefined) context.waitForCluster();
    return { unknown: reason };
  };
  if (!podSpec.usesDefaultScheduler)
    return unknown("its new pod is gated, or has another scheduler or a scheduling group");
  // A pod that gets a node meanwhile settles the matter, with no help from a cache and at no cost.
  if (context.cluster.stale.has("Node") || context.cluster.stale.has("Pod")) context.waitForCluster();
  if (context.stepsLeft < STEPS_PER_RULE / 4) return unknown("checking its new pod against the nodes takes too long");
  if (lacksClaim(podSpec, successor.namespace, context)) return "independent";
  if (context.cluster.list("Node").length === 0) return unknown("no node is known");
  if (hasUnadvertisedResource(handover, context)) return unknown("its pods ask for a resource that no node advertises");

  const { volumes, isComplete } = boundVolumes(podSpec.claims, successor.namespace, context);
  const pod = { ...asNewPod(handover, context), volumes };
  const ledger = soundLedger(context);
  if (ledger === undefined) {
    if (new FreeRoom(context.cluster, undefined, NOW).nodeFor(pod) === undefined) return "independent";
    if (made?.unschedulable === undefined) {
      const hasRoom = isModelled(handover, podSpec, isComplete) && hasRoomOnSomeNodes(handover, pod, context);
      return hasRoom ? "has-room" : unknown("the pod ledger is off or stale, and its new pod has no node");
    }
    return isModelled(handover, podSpec, isComplete) ? needByLiveReads(handover, pod, context) : unknown(UNMODELLED);
  }

  const { staying, others } = inLedger(handover, ledger, context);
  const room = roomAmongWaiting(context.cluster, ledger, pod, successor, others);
  if (room === "none") {
    const without = [...staying, ...others, ...terminatingOn(hostsOf(handover, context), ledger)];
    const emptied = new FreeRoom(context.cluster, ledger, { ...NOW, without });
    if (emptied.nodeFor(preempting(pod, handover)) === undefined) return "independent";
    // Another webhook may yet make the pod smaller than its template.
    if (made === undefined) context.waitForCluster();
    return "needs-old-pods";
  }
  if (!isModelled(handover, podSpec, isComplete)) return unknown(UNMODELLED);
  if (room === "now") return unknown("other pods wait for the room that its new pod needs");
  const isRefused =
    made?.unschedulable !== undefined && context.now - Date.parse(made.createdAt ?? "") > LONGEST_BACKOFF_MS;
  return isRefused && handover.leaving.length === 0
    ? unknown("the scheduler refuses a pod that seems to fit")
    : "has-room";
}

function asNewPod({ successor, old, newPods: [made] }: Handover, { cluster }: Context): NewPod {
  const { namespace, template } = successor;
  if (made === undefined) return newPodOf(successor, nextPodOf(successor, old, cluster));
  return { namespace, labels: made.labels, effective: podAsWritten({ ...made.podSpec, nodeName: template.nodeName }) };
}

/** The pod with its priority. A class that no pod has resolved yet may preempt anything. */
function preempting(pod: NewPod, { staying }: Handover): NewPod {
  return { ...pod, priority: priorityOf(pod.effective.podSpec, staying) ?? Infinity };
}

function isModelled({ staying }: Handover, podSpec: PodSpec, knowsVolumes: boolean): boolean {
  const claims = new Set(podSpec.claims);
  // A node attaches only so many volumes, and the old pods' own count towards that.
  const hasOwnVolumes = (pod: Pod): boolean => pod.podSpec.claims.some((claim) => !claims.has(claim));
  return !podSpec.hasUnmodelledNeeds && knowsVolumes && (claims.size === 0 || !staying.some(hasOwnVolumes));
}

/** A claim that is absent or being deleted, or that is unbound with no StorageClass to wait for its first pod. */
function lacksClaim({ claims }: PodSpec, namespace: string, context: Context): boolean {
  return (
    context.cluster.knows("PersistentVolumeClaim") &&
    claims.some((name) => {
      const claim = context.cluster.get("PersistentVolumeClaim", namespace, name);
      if (claim === undefined || isDeleting(claim)) return true;
      if (claim.volumeName) return false;
      const { storageClassName } = claim;
      return (
        !storageClassName ||
        context.live({ kind: "StorageClass", namespace: "", name: storageClassName }).records?.length === 0
      );
    })
  );
}

/** An old pod runs with a resource that its node does not list, so a device class or the scheduler's config serves it. */
function hasUnadvertisedResource({ staying: [pod] }: Handover, { cluster }: Context): boolean {
  const node = cluster.get("Node", "", pod?.podSpec.nodeName ?? "");
  if (pod === undefined || node === undefined) return false;
  const names = Object.keys(podAsWritten(pod.podSpec).requests);
  return names.some((name) => isDevice(name) && !node.allocatable[name]);
}

function hostsOf({ staying }: Handover, { cluster }: Context): Node[] {
  const nodes = cluster.memo(nodesByName);
  return [...new Set(staying.flatMap(({ podSpec }) => nodes.get(podSpec.nodeName ?? "") ?? []))];
}

/** The scheduler has found no node. Only the old pods' own nodes gain room when they go, so only those are read. */
function needByLiveReads(handover: Handover, pod: NewPod, context: Context): Need {
  const { cluster } = context;
  const { podSpec } = pod.effective;
  const repelsWidely = (old: Pod): boolean =>
    antiAffinityKeys({ ...pod, podSpec }, old, cluster).some((key) => key !== HOSTNAME);
  if (podSpec.spread.length > 0 || handover.staying.some(repelsWidely)) return "needs-old-pods";

  const occupied = new Set(hostsOf(handover, context));
  const hosts = new FreeRoom(cluster, undefined, NOW).candidatesFor(pod).filter((node) => occupied.has(node));
  if (hosts.length > MOST_NODES_READ) return "needs-old-pods";
  const ledger = liveLedger(hosts, context);
  if (ledger === undefined) return { unknown: "the pods on its nodes cannot be read" };
  const { staying, others } = inLedger(handover, ledger, context);
  const emptied = new FreeRoom(cluster, ledger, {
    ...NOW,
    without: [...staying, ...others, ...terminatingOn(hosts, ledger)],
  });
  const node = emptied.nodeFor(preempting(pod, handover), (each) => hosts.includes(each));
  if (node === undefined) return "independent";
  // The scheduler tries again once a pod that is on its way out has gone.
  if (handover.leaving.length > 0) context.waitForCluster();
  return "needs-old-pods";
}
