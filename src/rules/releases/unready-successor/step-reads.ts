/** How to find the Deployment of a ReplicaSet, and its other revisions. */
import { isOwnedBy } from "../../../kube/meta.js";
import type { Workload } from "../../../kube/workload.js";
import type { Query } from "../../../store/cluster-view.js";
import { NONE, NOTHING } from "../../../util/json.js";

export function deploymentQuery({ namespace, owner }: Workload): Query<"Deployment"> & { readonly name: string } {
  return { kind: "Deployment", namespace, name: owner?.name ?? "" };
}

/** The ReplicaSets or pods of every revision of the set's Deployment. */
export function ofDeployment<K extends "ReplicaSet" | "Pod">(kind: K, { namespace, selector }: Workload): Query<K> {
  const { "pod-template-hash": _, ...labels } = selector?.labels ?? NOTHING;
  return { kind, namespace, selector: { labels, expressions: selector?.expressions ?? NONE } };
}

export function othersOf(set: Workload, deployment: Workload, sets: readonly Workload[]): Workload[] {
  return sets.filter((other) => other.name !== set.name && isOwnedBy(other, deployment));
}
