/** Reads a workload and its pods, and says how far its rollout is. */

import { CACHED_KINDS, KINDS, type Kind, type RecordOf } from "../../kinds/index.js";
import type { Node } from "../../kinds/node.js";
import { belongsTo, isActive, type Pod } from "../../kinds/pod.js";
import type { Named } from "../../kube/meta.js";
import type { PodSpec } from "../../kube/pod-spec.js";
import type { Workload } from "../../kube/workload.js";
import { byName, currentReplicaSet, oldestFirst } from "../../releases/order.js";
import { replicaSetsOf } from "../../store/owned.js";
import { InputError } from "../../util/input-error.js";
import { NONE } from "../../util/json.js";
import { pluralOf, type Source } from "../source.js";
import type { Inquiry, RolloutState } from "./explanation.js";

/** Each costs a list of its pods. */
export const MOST_NODES_READ = 8;
/** These, and the nodes, are read only where a pod's room is in question. */
const AUTOSCALER_KINDS: readonly Kind[] = ["NodePool", "AutoscalerStatus"];
const OTHER_KINDS = CACHED_KINDS.filter((kind) => kind !== "Node" && !AUTOSCALER_KINDS.includes(kind));

export function loadNamespace(source: Source, namespace: string): Promise<void> {
  return source.load(OTHER_KINDS, namespace);
}

/** The object that was asked about. Rejects with an `InputError` where there is none to be seen. */
export async function required<K extends Kind>(
  source: Source,
  kind: K,
  { namespace, name }: Named,
): Promise<RecordOf<K>> {
  const { cluster } = source.state;
  const records = await cluster.read({ kind, namespace, name });
  if (records?.[0] !== undefined) return records[0];
  if (source.isLive && (records === undefined || cluster.forbidden.has(kind)))
    throw new InputError(`this account may not list ${pluralOf(kind)} in ${namespace}`);
  throw new InputError(`there is no ${KINDS[kind].kind} ${name} in the namespace ${namespace}`);
}

export async function readRollout(workload: Workload, { source, policy }: Inquiry): Promise<RolloutState> {
  const { cluster } = source.state;
  const { kind, namespace } = workload;
  const selected = await cluster.read({ kind: "Pod", namespace, selector: workload.selector });
  const pods = selected?.filter((pod) => !pod.finished && belongsTo(pod, workload)).sort(byName);
  const nodes = await nodesFor(pods ?? NONE, source);

  const sets = kind === "Deployment" ? oldestFirst(replicaSetsOf(workload, cluster), workload) : NONE;
  const current = currentReplicaSet(workload, sets);
  const wanted = kind === "DaemonSet" ? workload.scheduled : workload.replicas;
  // A ReplicaSet's status is written before its Deployment's.
  const ready = sets.length > 0 ? sets.reduce((sum, set) => sum + set.ready, 0) : workload.ready;
  const updated = sets.length > 0 ? podsOf(current, pods) : updatedByStatus(workload, wanted, source);
  return { workload, sets, current, pods, nodes, wanted, ready, updated, source, policy };
}

export async function nodesFor(pods: readonly Pod[], source: Source): Promise<Node[] | undefined> {
  const pending = pods.find((pod) => isActive(pod) && pod.unschedulable !== undefined)?.podSpec;
  return pending && sampleNodes(pending, pods, source);
}

/** Nodes for a pod of this spec. Those that run `pods` come first. */
export async function sampleNodes(spec: PodSpec, pods: readonly Pod[], source: Source): Promise<Node[] | undefined> {
  // A DaemonSet's pod names its node in an affinity.
  const named = spec.nodeAffinity?.flatMap(({ fields }) => fields.flatMap(({ values }) => values)) ?? NONE;
  const hosts = new Set([...named, ...pods.flatMap(({ podSpec }) => podSpec.nodeName ?? NONE)]);
  const sample = source.sampleNodes(spec.nodeSelector, [...hosts].slice(0, MOST_NODES_READ));
  const [nodes] = await Promise.all([sample, source.load(AUTOSCALER_KINDS)]);
  return nodes?.toSorted((a, b) => Number(hosts.has(b.name)) - Number(hosts.has(a.name)));
}

function podsOf(set: Workload | undefined, pods: readonly Pod[] | undefined): number {
  if (set === undefined) return 0;
  return Math.max(set.ready, pods?.filter((pod) => isActive(pod) && belongsTo(pod, set)).length ?? set.replicas);
}

/** The API leaves out a count of 0, and so do files that do not keep the count at all. */
function updatedByStatus(workload: Workload, wanted: number, { isLive }: Source): number {
  const { kind, stateful, updated, isObserved } = workload;
  if (kind === "ReplicaSet" || kind === "ReplicationController") return wanted;
  const isOutdated = isLive || isObserved || stateful?.currentRevision !== stateful?.updateRevision;
  return updated ?? (isOutdated ? 0 : wanted);
}

/** Every pod that the workload wants is available at its template, and it has no others. */
export function isFinished({ workload, sets, current, pods, wanted, updated, source }: RolloutState): boolean {
  if (source.isLive && !workload.isObserved) return false;
  if (sets.length === 0) {
    // Where neither pods nor ReplicaSets can be read, a surge pod shows only in the status.
    const total = pods?.filter(isActive).length ?? workload.available + workload.unavailable;
    return workload.available >= wanted && updated >= wanted && total <= wanted;
  }
  return (current?.available ?? 0) >= wanted && sets.every((set) => set === current || set.replicas === 0);
}
