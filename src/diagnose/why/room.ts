/** What a pod that has no node lacks, and which pods hold it. The scheduler's filters are those that the rules use. */
import type { Node } from "../../kinds/node.js";
import type { Pod } from "../../kinds/pod.js";
import type { PodSpec } from "../../kube/pod-spec.js";
import { formatQuantity, type Quantity, UNIT } from "../../kube/quantity.js";
import { entriesOf, fitsIn } from "../../kube/resources.js";
import { effectivePodsOf, podAsWritten } from "../../scheduling/effective-pod.js";
import { describeFailures, type FilterFailure } from "../../scheduling/filter-failure.js";
import { FreeRoom } from "../../scheduling/free-room.js";
import { type NewPod, newPodOf } from "../../scheduling/new-pod.js";
import { nodeAutoscalingOf } from "../../scheduling/node-autoscaling.js";
import { podsOf } from "../../scheduling/running-pods.js";
import { podsOnNode } from "../../store/cluster-view.js";
import { type LedgerPod, PodLedger } from "../../store/pod-ledger.js";
import { RecordStore } from "../../store/record-store.js";
import { compare } from "../../util/compare.js";
import { NONE } from "../../util/json.js";
import { listOf } from "../../util/text.js";
import type { RolloutState } from "./explanation.js";
import { MOST_NODES_READ, sampleNodes } from "./rollout.js";

/** The scheduler's reasons that other pods can cause. They only decide whether a way out is suggested. */
const CROWDING = /Insufficient|Too many pods|free ports|anti-affinity|topology spread|ReadWriteOncePod|volume count/;

interface Room {
  readonly details: readonly string[];
  /** False where the pod would find no room even with the workload's other pods gone. */
  readonly mayBeHeldByOwnPods: boolean;
}

/** What keeps a pod off the nodes that could run it when empty. */
interface Survey {
  readonly candidates: number;
  /** How many of those had their pods read. */
  readonly read: number;
  /** On the node that comes nearest to taking it. */
  readonly refusal: string | undefined;
  readonly fitsWithoutOwnPods: boolean;
}

export async function roomFor(pending: Pod, rollout: RolloutState): Promise<Room> {
  const { namespace, labels, podSpec } = pending;
  const pod: NewPod = { namespace, labels, effective: podAsWritten(podSpec) };
  const asked = entriesOf(pod.effective.requests).filter(([name, amount]) => name !== "pods" && amount > 0n);
  const asks = listOf(asked.map(([name, amount]) => `${name} ${formatQuantity(name, amount)}`));
  const unexplained = asks === "" ? NONE : [`Each asks for ${asks}.`];
  const isCrowdedOut = CROWDING.test(pending.unschedulable ?? "");
  if (rollout.nodes === undefined) return { details: unexplained, mayBeHeldByOwnPods: isCrowdedOut };

  const { candidates, read, refusal, fitsWithoutOwnPods } = await survey(pod, rollout.nodes, rollout);
  const others = candidates > read ? [`That is the nearest fit of the ${read} nodes whose pods were read.`] : NONE;
  return {
    details: refusal === undefined ? unexplained : [refusal, ...others],
    mayBeHeldByOwnPods: isCrowdedOut && fitsWithoutOwnPods,
  };
}

/** The same release may have given the room that an earlier template needs to another workload. */
export async function roomTaken(earlier: PodSpec, rollout: RolloutState): Promise<string | undefined> {
  const { workload, source, policy } = rollout;
  const { cluster, time } = source.state;
  const [[effective], [current]] = [
    effectivePodsOf(earlier, workload, cluster),
    effectivePodsOf(workload.template, workload, cluster),
  ];
  const isLarger = !fitsIn(effective.requests, current.requests);
  const isCrowdedOut = rollout.pods?.some(({ unschedulable }) => unschedulable !== undefined);
  // A pod with a priority may preempt the others.
  if (!(isLarger || isCrowdedOut) || earlier.priorityClassName) return undefined;
  const nodes = await sampleNodes(earlier, NONE, source);
  const isFixed = nodeAutoscalingOf(cluster, policy, time).autoscaler === undefined;
  if (nodes === undefined || !cluster.knows("Node") || !isFixed) return undefined;
  const pod = newPodOf(workload, effective);
  const { candidates, read, refusal, fitsWithoutOwnPods } = await survey(pod, nodes, rollout);
  return refusal && read === candidates && !fitsWithoutOwnPods ? `Others have taken its room. ${refusal}` : undefined;
}

async function survey(
  pod: NewPod,
  nodes: readonly Node[],
  { pods = NONE, workload, source }: RolloutState,
): Promise<Survey> {
  // These may be only a sample of the cluster's nodes, which the state must not take for all.
  const sample = new RecordStore();
  for (const node of nodes) sample.set("Node", node);
  const candidates = new Set(new FreeRoom(sample).candidatesFor(pod));
  const read = nodes.filter((node) => candidates.has(node)).slice(0, MOST_NODES_READ);
  const { cluster } = source.state;
  const residents = await Promise.all(read.map((node) => cluster.read(podsOnNode(node))));
  const ledger = PodLedger.of([...pods, ...residents.flatMap((each) => each ?? NONE)]);
  const room = new FreeRoom(sample, ledger);
  const withoutOwn = new FreeRoom(sample, ledger, { without: podsOf(workload, cluster, ledger) });

  const refusals = read.flatMap((node) => {
    const failure = room.failureOn(pod, node);
    return failure ? describe(failure, pod, node, room, [...ledger.onNode(node.name)]) : NONE;
  });
  return {
    candidates: candidates.size,
    read: read.length,
    refusal: refusals.sort((a, b) => a.share - b.share)[0]?.text,
    fitsWithoutOwnPods: read.some((node) => withoutOwn.failureOn(pod, node) === undefined),
  };
}

/** `share` is the part of the request that is lacking, from 0 to 1. */
function describe(
  failure: FilterFailure,
  pod: NewPod,
  node: Node,
  room: FreeRoom,
  residents: readonly LedgerPod[],
): { text: string; share: number } {
  const nameOf = ({ name, profile }: LedgerPod): string =>
    profile.namespace === pod.namespace ? name : `${profile.namespace}/${name}`;
  if (failure.kind !== "resource") {
    const holder = residents.find(({ profile }) => profile === failure.holder);
    const by = holder === undefined ? "" : `, because of ${nameOf(holder)}`;
    return { text: `It is kept off ${node.name} by ${describeFailures([failure])}${by}.`, share: 1 };
  }
  const { resource } = failure;
  const show = (amount: Quantity = 0n): string => formatQuantity(resource, amount);
  const holders = residents
    .map((each) => ({ name: nameOf(each), amount: each.profile.requests[resource] ?? 0n }))
    .filter(({ amount }) => amount > 0n)
    .sort((a, b) => Number(b.amount - a.amount) || compare(a.name, b.name))
    .map(({ name, amount }) => `${name} (${show(amount)})`);
  const [asked = UNIT, free = 0n] = [pod.effective.requests[resource], room.leftOn(node)[resource]];
  return {
    text: `It needs ${resource} ${show(asked)}, and ${node.name} has ${show(free)} of ${show(node.allocatable[resource])} free. The rest is held by ${listOf(holders)}.`,
    share: Number(asked - free) / Number(asked),
  };
}
