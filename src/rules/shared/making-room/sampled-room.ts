/** Without the ledger: finds room for a new pod among the pods of a few nodes, since a busy scheduler answers too late. */

import { FreeRoom } from "../../../scheduling/free-room.js";
import type { NewPod } from "../../../scheduling/new-pod.js";
import { HOSTNAME } from "../../../scheduling/node-groups.js";
import { topologyKeysOf } from "../../../scheduling/topology.js";
import { roomAmongWaiting } from "../../../scheduling/waiting-pods.js";
import { podsOnNode } from "../../../store/cluster-view.js";
import { PodLedger } from "../../../store/pod-ledger.js";
import { NONE } from "../../../util/json.js";
import type { Context } from "../../rule.js";
import { type Handover, inLedger } from "./handover.js";

/** How many nodes are read at first, and where those have no room. */
const SAMPLE_SIZES = [1, 6];
const NO_NODE = { name: "" };

/** False proves nothing, since the nodes that were not read may have room. */
export function hasRoomOnSomeNodes(handover: Handover, pod: NewPod, context: Context): boolean {
  const { cluster } = context;
  const candidates = new FreeRoom(cluster, undefined, { schedulableNow: true }).candidatesFor(pod);
  // A spread, or a term that reaches beyond one node, depends on the pods of every node.
  const isLocal =
    pod.effective.podSpec.spread.length === 0 && topologyKeysOf(cluster, [pod]).every((key) => key === HOSTNAME);
  return SAMPLE_SIZES.some((size) => {
    const stride = Math.ceil(candidates.length / size);
    const nodes = new Set(candidates.filter((_, index) => index % stride === 0));
    if (!isLocal && nodes.size < cluster.list("Node").length) return false;
    const queries = [...nodes, NO_NODE].map((node) => ({ ...podsOnNode(node), mayLag: true }));
    context.prefetch(queries);
    // Where these reads fail, the scheduler may still answer in time.
    const lists = context.untracked(() => queries.map((query) => context.live(query)));
    if (lists.some(({ outcome }) => outcome !== "read")) return false;
    const ledger = PodLedger.of(lists.flatMap(({ records }) => records ?? NONE));
    const { others } = inLedger(handover, ledger, context);
    const room = roomAmongWaiting(cluster, ledger, pod, handover.successor, others, (node) => nodes.has(node));
    return room === "after others";
  });
}
