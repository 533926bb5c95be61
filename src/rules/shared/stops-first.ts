/** Tells the changes that take a workload's last ready pod before a new one can start. */

import type { WorkloadChange } from "../../change/change.js";
import { isDeleting, isOwnedBy } from "../../kube/meta.js";
import { deploymentBudget, scaled } from "../../kube/strategy.js";
import { isHealthy, servingPods, type Workload } from "../../kube/workload.js";
import { isEligible } from "../../scheduling/placement.js";
import type { ClusterView } from "../../store/cluster-view.js";
import { replicaSetsOf } from "../../store/owned.js";
import { NONE } from "../../util/json.js";
import type { Context } from "../rule.js";

/**
 * Whether the change takes the last ready pod before a new one can start: by a new template, or by lifting the pause,
 * partition or strategy that held one back. It reads only the cache, and nothing at all for an update that surges.
 */
export function stopsFirst({ before, after }: WorkloadChange, { cluster }: Context): boolean {
  if (before === undefined || after === undefined || isDeleting(after)) return false;
  if (servingPods(before) === 0 || !replacesAllAtOnce(after, before.scheduled)) return false;
  const isNewTemplate = !after.identity.equals(before.identity);
  if (!isNewTemplate && replacesAllAtOnce(before, before.scheduled)) return false;

  if (after.kind === "Deployment") {
    const serving = replicaSetsOf(before, cluster).filter((set) => servingPods(set) > 0);
    return (isNewTemplate || serving.length > 0) && !serving.some((set) => set.identity.equals(after.identity));
  }
  const isOutdated = isNewTemplate || (before.isObserved && !before.updated);
  return isOutdated && (after.kind !== "DaemonSet" || replacesEveryDaemon(after, cluster));
}

/**
 * Goes with `stopsFirst`. An API server that does not honour a StatefulSet's `maxUnavailable` drops the field before
 * it calls a webhook, so only for a manifest is that unknown.
 */
export function surelyStopsFirst({ after, user }: WorkloadChange): boolean {
  return user.name !== "" || after?.kind !== "StatefulSet" || after.replicas === 1;
}

/** Whether an unhealthy workload goes back to a template that it has had before. */
export function isRollback({ before, after }: WorkloadChange, context: Context): boolean {
  // A tool rolls back within milliseconds, while the status is still that of the release before.
  if (before === undefined || after === undefined || (isHealthy(before) && !before.isStatusBehind)) return false;
  const { kind, namespace, selector, identity } = after;
  if (identity.equals(before.identity)) return false;
  const history =
    kind === "Deployment"
      ? replicaSetsOf(before, context.cluster)
      : kind === "StatefulSet" || kind === "DaemonSet"
        ? (context.live({ kind: "ControllerRevision", namespace, selector }).records ?? NONE)
        : NONE;
  return history.some((revision) => isOwnedBy(revision, before) && revision.identity.equals(identity));
}

/** Whether its controller removes every outdated pod before it makes a new one. `nodes` counts a DaemonSet's pods. */
export function replacesAllAtOnce({ kind, strategy, replicas, paused }: Workload, nodes: number): boolean {
  if (paused || replicas === 0) return false;
  if (strategy.type !== "RollingUpdate") return strategy.type === "Recreate";
  if (kind === "StatefulSet")
    return strategy.partition === 0 && Math.max(scaled(strategy.maxUnavailable, replicas, Math.floor), 1) >= replicas;
  if (kind === "DaemonSet") {
    const { maxSurge, maxUnavailable } = strategy;
    return scaled(maxSurge, nodes, Math.ceil) === 0 && scaled(maxUnavailable, nodes, Math.ceil) >= nodes;
  }
  const { surge, unavailable } = deploymentBudget(strategy, replicas);
  return surge === 0 && unavailable === replicas;
}

/** A DaemonSet whose selector matches no node is being scaled to zero. One that gains nodes starts pods there first. */
function replacesEveryDaemon(daemonSet: Workload, cluster: ClusterView): boolean {
  const eligible = cluster.list("Node").filter((node) => isEligible(daemonSet.template, node)).length;
  return eligible > 0 && replacesAllAtOnce(daemonSet, eligible);
}
