/** A release may hand room or quota from one workload to another. A refusal keeps the first one's pods where they are. */

import { isWorkloadChange } from "../change/change.js";
import type { Service } from "../kinds/service.js";
import { fitsIn } from "../kube/resources.js";
import type { Workload } from "../kube/workload.js";
import { isCopiedFromOwner, isHealthy, isSameObject, wantedPods, wantsPods } from "../kube/workload.js";
import { FAMILY_KINDS, workloadsBehind } from "../releases/family-index.js";
import { oldestFirst } from "../releases/order.js";
import { hasAnyPort, servicesOf } from "../releases/services.js";
import type { Context, Finding } from "../rules/rule.js";
import { needsOldPods } from "../rules/shared/making-room/index.js";
import { livePods } from "../rules/shared/removal.js";
import { replacesAllAtOnce } from "../rules/shared/stops-first.js";
import { effectivePodsOf, podAsWritten } from "../scheduling/effective-pod.js";
import { isSameRelease } from "../senders/marks.js";
import { NONE } from "../util/json.js";
import { hasLostItsService, hasNoEndpoint } from "./half-apply.js";
import { liftingObjects } from "./lifting-writes.js";
import type { Situation } from "./situation.js";

/** Of the workloads that may be waiting, the newest are looked at. Each costs a round of reads. */
const MOST_WAITING = 2;

export function holdsRoom(situation: Situation): boolean {
  const { finding, change, context } = situation;
  const holder = isWorkloadChange(change) && finding.harm === "outage" ? change.before : undefined;
  if (holder === undefined) return false;
  return context.untracked(() =>
    finding.templateFault
      ? keepsServiceDark(holder, situation)
      : change.operation === "DELETE" && holdsUpRelease(holder, situation),
  );
}

/** A successor that needs the old release's room is never ready before that has gone. */
export function howToGiveUpRoom({ change }: Situation): string | undefined {
  if (change.operation !== "DELETE") return undefined;
  return `If a new pod waits for its room, let the other workloads finish their rollouts, and then remove ${change.ref.name}.`;
}

/** One Service's outage is not traded for another's, so the holder must have none itself. */
function keepsServiceDark(holder: Workload, { finding, context }: Situation): boolean {
  const servicesTo = (workload: Workload): Service[] => servicesOf(workload, context.cluster);
  if (servicesTo(holder).length > 0) return false;
  if (isNeighbourReplaced(holder, finding, context)) return true;

  const isStopping = (each: Workload): boolean =>
    isSameRelease(each, holder) &&
    each.ready > 0 &&
    (each.isStatusBehind || isUpdating(each)) &&
    replacesAllAtOnce(each, each.scheduled);
  // What a new pod lacks shows only once the controller has stopped the old one.
  if (newestBeside(holder, context, isStopping).length > 0) context.waitForCluster();
  return newestBeside(holder, context, (each) => each.ready === 0 && servicesTo(each).length > 0).some(
    (each) =>
      servicesTo(each).some((service) => hasNoEndpoint(service, context)) && needsOldPods(each, [holder], context),
  );
}

/** The neighbour that has the rest of the room has lost its Service to a successor, which will need some too. */
function isNeighbourReplaced(holder: Workload, finding: Finding, context: Context): boolean {
  const { cluster } = context;
  const neighbours = liftingObjects(finding, "neighbour");
  if (neighbours.length === 0) return false;
  const ahead = cluster
    .list("Service", holder.namespace)
    .filter(
      (service) => !workloadsBehind(service, cluster).some(({ template }) => hasAnyPort(template, service.ports)),
    );
  const isReplaced = (each: Workload): boolean =>
    neighbours.some(({ name }) => name === each.name) && hasLostItsService(each, ahead, context);
  return newestBeside(holder, context, isReplaced).length > 0;
}

/** An old release is pruned while its neighbours in the same apply are still changing their pods. */
function holdsUpRelease(holder: Workload, { finding: { liftedBy = NONE }, context, sender }: Situation): boolean {
  const successors = liftedBy.flatMap(({ objects = NONE }) => objects);
  const isSuccessor = (workload: Workload): boolean => successors.some((each) => each.name === workload.name);
  const isChanging = (workload: Workload): boolean =>
    isSameRelease(workload, holder) && (workload.isStatusBehind || !isHealthy(workload) || isUpdating(workload));
  const neighbours = newestBeside(holder, context, (each) => !isSuccessor(each) && isChanging(each));
  const waiting = neighbours.length === 0 ? NONE : newestBeside(holder, context, isSuccessor);
  if (waiting.length === 0) return false;
  const shrinking = neighbours.filter((each) => hasLargerPod(each, context));
  if (shrinking.length > 0 && waiting.some((each) => needsOldPods(each, [holder, ...shrinking], context))) return true;

  // Where the successor has taken a neighbour's room, that one waits for ever unless the delete is tried again.
  if (!sender?.forgetsRefusedDelete || !liftedBy.every(({ isStarting }) => isStarting)) return false;
  // What a new pod lacks shows only once the controller has stopped the old one.
  if (neighbours.some(({ isStatusBehind }) => isStatusBehind)) context.waitForCluster();
  return neighbours.some((each) => needsOldPods(each, [holder], context));
}

/** Whether one of its pods asks for more than the pod that will replace it. */
function hasLargerPod(workload: Workload, context: Context): boolean {
  const [{ requests }] = effectivePodsOf(workload.template, workload, context.cluster);
  return (livePods(workload, context) ?? NONE).some((pod) => !fitsIn(podAsWritten(pod.podSpec).requests, requests));
}

function isUpdating(workload: Workload): boolean {
  return workload.strategy.type !== "" && workload.isObserved && (workload.updated ?? 0) < wantedPods(workload);
}

function newestBeside(holder: Workload, { cluster }: Context, isWanted: (other: Workload) => boolean): Workload[] {
  const others = FAMILY_KINDS.flatMap((kind) => cluster.list(kind, holder.namespace)).filter(
    (each) => wantsPods(each) && !isCopiedFromOwner(each) && !isSameObject(each, holder) && isWanted(each),
  );
  return oldestFirst(others).slice(-MOST_WAITING);
}
