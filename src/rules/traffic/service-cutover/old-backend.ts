/** The ready pods that a Service or route moves away from: whose they are, and whether they are leaving anyway. */

import type { Pod } from "../../../kinds/pod.js";
import type { Service, ServicePort } from "../../../kinds/service.js";
import { STRICT_KEY } from "../../../kube/meta.js";
import type { Workload } from "../../../kube/workload.js";
import { isCopiedFromOwner, isSameObject, wantedPods, wantsPods } from "../../../kube/workload.js";
import { workloadsBehind } from "../../../releases/family-index.js";
import { takesOver } from "../../../releases/services.js";
import { workloadQueryOf } from "../../../store/pod-owner.js";
import { groupBy } from "../../../util/group-by.js";
import type { Context, Finding } from "../../rule.js";
import { needsOldPods } from "../../shared/making-room/index.js";
import { selectBoth } from "./fixes.js";

/** A Service, those of its ports that requests go to, and the ready pods behind them. */
export interface OldBackend {
  readonly service: Service;
  readonly ports: readonly ServicePort[];
  readonly pods: readonly Pod[];
}

/** More workloads than this behind one Service or rule do not all change in one release. */
const MOST_WORKLOADS = 8;

/** Reads the workloads live, since the same apply may have changed their templates a moment ago. */
export function factsOfOldBackend(
  backends: readonly OldBackend[],
  namespace: string,
  context: Context,
): Pick<Finding, "workload" | "followsPods"> {
  const groups = backends.flatMap((backend) =>
    Array.from(groupBy(backend.pods, ({ owner }) => owner?.name).values(), ([pod]) => ({ backend, pod })),
  );
  const read = groups.slice(0, MOST_WORKLOADS).map((group) => ({ ...group, query: workloadQueryOf(group.pod) }));
  context.prefetch(read.flatMap(({ query }) => query ?? []));
  const found = read.map((each) => ({ ...each, workload: each.query && context.live(each.query).records?.[0] }));
  const workloads =
    groups.length > 0
      ? found.flatMap(({ workload }) => workload ?? [])
      : backends.flatMap(({ service }) => wantedBehind(service, context));
  const local = workloads.filter((workload) => workload.namespace === namespace);
  return {
    workload: local.find(({ annotations }) => annotations[STRICT_KEY] === "true") ?? local[0],
    followsPods:
      groups.length > 0 &&
      groups.length <= MOST_WORKLOADS &&
      found.every(({ backend, pod, workload }) => workload !== undefined && isLeaving(pod, workload, backend, context)),
  };
}

/**
 * The workloads behind a Service that want pods. A route depends on its ports even while none of those is ready, as
 * happens between the two halves of an apply that also restarts them.
 */
export function wantedBehind(service: Service, context: Context): Workload[] {
  const workloads = context.untracked(() => workloadsBehind(service, context.cluster));
  return workloads.filter((each) => wantsPods(each) && !isCopiedFromOwner(each));
}

/**
 * For a move to the pods of `to`, where those cannot start until `old`, which `from` selects, has gone. To wait
 * for them would be to wait for ever.
 */
export function blockedBy(
  old: Workload | undefined,
  from: Service,
  to: Service,
  context: Context,
): Pick<Finding, "liftedBy" | "fix"> | undefined {
  const next = old && wantedBehind(to, context).find((each) => !isSameObject(each, old));
  if (old === undefined || next === undefined || !context.untracked(() => needsOldPods(next, [old], context)))
    return undefined;
  const fix = `${next.name} needs what ${old.name} holds, so ${selectBoth(from, old)}`;
  return { liftedBy: [{ role: "neighbour", objects: [old] }], fix };
}

/** Whether the pod is being replaced by one that the backend will not have. */
function isLeaving(pod: Pod, workload: Workload, { service, ports }: OldBackend, context: Context): boolean {
  if (!wantsPods(workload)) return true;
  if (workload.paused || workload.strategy.type === "OnDelete") return false;
  if (takesOver(workload, pod.podSpec, service, ports)) return false;
  // No template has the labels that a controller or an operator gives to running pods, such as a database's role.
  if (workload.kind !== "Deployment")
    return workload.isStatusBehind || (workload.updated ?? Infinity) < wantedPods(workload);
  const set = context.untracked(() => context.cluster.get("ReplicaSet", pod.namespace, pod.owner?.name ?? ""));
  return !set?.identity.equals(workload.identity);
}
