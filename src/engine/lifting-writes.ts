/** The exceptions that ask whether the sender could still reach the write that lifts a denial, were it refused. */
import { metaOf } from "../change/change.js";
import type { Meta } from "../kube/meta.js";
import { isInferred } from "../releases/family.js";
import type { Finding, Lift } from "../rules/rule.js";
import { hasMark, releaseOf } from "../senders/marks.js";
import { NONE } from "../util/json.js";
import type { Situation } from "./situation.js";

/** A dry run stores nothing, so no object of the same apply sees another. */
export function isLiftableInDryRun({ finding: { liftedBy = NONE }, change, sender }: Situation): boolean {
  const isLikelyInSameApply = ({ role, relation }: Lift): boolean =>
    role === "release" ? isInferred(relation) : role !== "policy";
  if (!change.dryRun || change.operation === "DELETE") return false;
  return liftedBy.some((lift) => sender?.dryRunsFirst || isLikelyInSameApply(lift));
}

export function isAppliedLater(situation: Situation): boolean {
  const { liftedBy = NONE } = situation.finding;
  const later = situation.sender?.appliesAfterWorkloads ?? NONE;
  return liftedBy.some(({ role, creates, objects }) =>
    role === "neighbour" ? isAppliedWith(objects, situation) : creates !== undefined && later.includes(creates),
  );
}

/**
 * The sender moves on from an old release, or a route's old backend, while the pods of the same apply start. A retry
 * would find them ready, unless the sender has undone them.
 */
export function cannotWait(situation: Situation): boolean {
  const { finding, change, sender } = situation;
  const awaited = finding.liftedBy?.filter(({ isStarting }) => isStarting !== undefined) ?? NONE;
  // A scale that names no field manager is somebody's own, whatever marks the workload has.
  const isByHand =
    finding.harm === "outage" && change.after !== undefined && "replicas" in change.after && !change.fieldManager;
  if (!sender?.cannotWait || awaited.length === 0 || isByHand) return false;
  return awaited.every(
    ({ isStarting, relation, objects }) =>
      isStarting && relation?.basis !== "app-label" && isAppliedWith(objects, situation),
  );
}

/** An operator's order is unknown, and most give up a reconcile at the first refusal. */
export function isByOperator({ finding, change, context }: Situation): boolean {
  const { liftedBy = NONE, intent, templateFault } = finding;
  const own = metaOf(change);
  const isRepointed = own !== undefined && change.after !== undefined && !("template" in own);
  const targets = liftingObjects(finding, "route");
  if (isRepointed && [own, ...targets].some((each) => hasMark(each, "steeringMark"))) return true;

  const owner = change.kind === "Pod" ? undefined : own?.owner;
  if (owner === undefined) return false;
  if (intent !== undefined || (isRepointed && liftedBy.length > 0)) return true;
  const isItsOwn = ({ role, relation, objects = NONE }: Lift): boolean =>
    role === "reference"
      ? templateFault === "new"
      : isInferred(relation) && objects.some((each) => each.owner?.uid === owner.uid);
  return context.actor === "service-account" && liftedBy.length > 0 && liftedBy.every(isItsOwn);
}

/** The objects of one role to which a write could lift the finding. */
export function liftingObjects({ liftedBy = NONE }: Finding, role: Lift["role"]): Meta[] {
  return liftedBy.flatMap((lift) => (lift.role === role ? (lift.objects ?? NONE) : NONE));
}

/** Whether the sender applies one of these objects together with the one under review. */
function isAppliedWith(objects: readonly Meta[] = NONE, { change, sender }: Situation): boolean {
  const own = metaOf(change);
  const release = sender && own && releaseOf(own, sender);
  return release !== undefined && sender !== undefined && objects.some((each) => releaseOf(each, sender) === release);
}
