import { countAnnotation } from "../kube/meta.js";
import { type Workload, wantsPods } from "../kube/workload.js";

/** On a ReplicaSet: the Deployment's replicas when its controller last resized the set. */
export const DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas";

export function isSizedFor(set: Workload, replicas: number | undefined): boolean {
  return (countAnnotation(set, DESIRED_REPLICAS) ?? replicas) === replicas;
}

/**
 * The one active ReplicaSet, where the Deployment was scaled to just its size. The controller never corrects that set's
 * `desired-replicas`, takes every sync for a scaling event, and so rolls nothing out (kubernetes/kubernetes#102551).
 */
export function setStuckScaling({ replicas }: Workload, sets: readonly Workload[]): Workload | undefined {
  const [only, second] = sets.filter(wantsPods);
  return second === undefined && only?.replicas === replicas && !isSizedFor(only, replicas) ? only : undefined;
}
