/** What a pod that has no node lacks, and which pods hold it. The scheduler's filters are those that the rules use. */
import type { Node } from "../../kinds/node.js";
import type { Pod } from "../../kinds/pod.js";
import type { PodSpec } from "../../kube/pod-spec.js";
import { formatQuantity, type Quantity, UNIT } from "../../kube/quantity.js";
import { entriesOf } from "../../kube/resources.js";
import { effectivePodsOf, podAsWritten } from "../../scheduling/effective-pod.js";
import { describeFailures, type FilterFailure } from "../../scheduling/filter-failure.js";
import { FreeRoom } from "../../scheduling/free-room.js";
import { type NewPod, newPodOf } from "../../scheduling/new-pod.js";
import { podsOf } from "../../scheduling/running-pods.js";
import { podsOnNode } from "../../store/cluster-view.js";
import { type LedgerPod, PodLedger } from "../../store/pod-ledger.js";
import { RecordStore } from "../../store/record-store.js";
import { compare } from "../../util/compare.js";
import { NONE, sameValue } from "../../util/json.js";
import { listOf } from "../../util/text.js";
import type { RolloutState } from "./explanation.js";

/** Each costs a list of its pods. */
export const MOST_NODES_READ = 8;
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
  const pod = toNewPod(pending);
  const asked = entriesOf(pod.effective.requests).filter(([name, amount]) => name !== "pods" && amount > 0n);
  const asks = listOf(asked.map(([name, amount]) => `${name} ${formatQuantity(name, amount)}`));
  const unexplained = asks === "" ? NONE : [`Each asks for ${asks}.`];
  const isCrowdedOut = CROWDING.test(pending.unschedulable ?? "");
  if (rollout.nodes === undefined) return { details: unexplained, mayBeHeldByOwnPods: isCrowdedOut };

  const { candidates, read, refusal, fitsWithoutOwnPods } = await survey(pod, rollout);
  const others = candidates > read ? [`That is the nearest fit of the ${read} nodes whose pods were read.`] : NONE;
  return {
    details: refusal === undefined ? unexplained : [refusal, ...others],
    mayBeHeldByOwnPods: isCrowdedOut && fitsWithoutOwnPods,
  };
}

/** Where other pods crowd out a workload's pod, says so if they would crowd out one of an earlier template too. */
export async function roomTaken(earlier: PodSpec, rollout: RolloutState): Promise<string | undefined> {
  const { workload, pods = NONE, source } = rollout;
  const { cluster } = source.state;
  const pending = pods.find(({ unschedulable }) => unschedulable !== undefined);
  // The nodes were listed by the current template's selector, and another priority may preempt.
  const standing = ({ nodeSelector, priorityClassName }: PodSpec): unknown => [nodeSelector, priorityClassName];
  if (!pending || !cluster.knows("Node") || !sameValue(standing(earlier), standing(workload.template)))
    return undefined;
  // An autoscaler may add a node for the earlier pod, where it has none for this one.
  if (new FreeRoom(cluster).candidatesFor(toNewPod(pending)).length === 0) return undefined;
  const [effective] = effectivePodsOf(earlier, workload, cluster);
  const { candidates, read, refusal, fitsWithoutOwnPods } = await survey(newPodOf(workload, effective), rollout);
  return refusal && read === candidates && !fitsWithoutOwnPods ? `Others have taken its room. ${refusal}` : undefined;
}

function toNewPod({ namespace, labels, podSpec }: Pod): NewPod {
  return { namespace, labels, effective: podAsWritten(podSpec) };
}

async function survey(pod: NewPod, { nodes = [], pods = NONE, workload, source }: RolloutState): Promise<Survey> {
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
