/** A release may hand room or quota from one workload to another. A refusal keeps the first one's pods where they are. */

import { isWorkloadChange } from "../change/change.js";
import type { Service } from "../kinds/service.js";
import type { Workload } from "../kube/workload.js";
import { isCopiedFromOwner, isSameObject, wantsPods } from "../kube/workload.js";
import { FAMILY_KINDS } from "../releases/family-index.js";
import { oldestFirst } from "../releases/order.js";
import { servicesOf } from "../releases/services.js";
import type { Context } from "../rules/rule.js";
import { needsOldPods } from "../rules/shared/making-room/index.js";
import { releaseOf } from "../senders/marks.js";
import { NONE } from "../util/json.js";
import { hasNoEndpoint } from "./half-apply.js";
import type { Situation } from "./situation.js";

/** Of the workloads that may be waiting, the newest are looked at. Each costs a round of reads. */
const MOST_WAITING = 2;

export function holdsRoom(situation: Situation): boolean {
  const { finding, change, context } = situation;
  const before = isWorkloadChange(change) && finding.harm === "outage" ? change.before : undefined;
  if (before === undefined) return false;
  return context.untracked(() => {
    const waiting = finding.templateFault ? behindDarkServices(before, context) : leftBehind(before, situation);
    return waiting.some((each) => needsOldPods(each, [before], context));
  });
}

/** One Service's outage is not traded for another's, so this finds none where the holder has a Service itself. */
function behindDarkServices(holder: Workload, context: Context): readonly Workload[] {
  const servicesTo = (workload: Workload): Service[] => servicesOf(workload, context.cluster);
  if (servicesTo(holder).length > 0) return NONE;
  return newestBeside(holder, context, (each) => each.ready === 0 && servicesTo(each).length > 0).filter((each) =>
    servicesTo(each).some((service) => hasNoEndpoint(service, context)),
  );
}

/** The workloads of the same release that would wait for ever, since the sender does not try a refused delete again. */
function leftBehind(holder: Workload, { finding, change, context, sender }: Situation): readonly Workload[] {
  const { liftedBy = NONE } = finding;
  const release = change.operation === "DELETE" && sender?.forgetsRefusedDelete && releaseOf(holder, sender);
  if (!release || sender === undefined || liftedBy.length === 0 || !liftedBy.every(({ isStarting }) => isStarting))
    return NONE;
  const successors = liftedBy.flatMap(({ objects = NONE }) => objects);
  const waiting = newestBeside(
    holder,
    context,
    (each) =>
      releaseOf(each, sender) === release &&
      (each.ready === 0 || each.isStatusBehind) &&
      !successors.some(({ uid, name }) => uid === each.uid && name === each.name),
  );
  // Its controller has yet to stop the old pod, and only then does it show what the new one lacks.
  if (waiting.some(({ isStatusBehind }) => isStatusBehind)) context.waitForCluster();
  return waiting;
}

function newestBeside(holder: Workload, { cluster }: Context, isWanted: (other: Workload) => boolean): Workload[] {
  const others = FAMILY_KINDS.flatMap((kind) => cluster.list(kind, holder.namespace)).filter(
    (each) => wantsPods(each) && !isCopiedFromOwner(each) && !isSameObject(each, holder) && isWanted(each),
  );
  return oldestFirst(others).slice(-MOST_WAITING);
}
