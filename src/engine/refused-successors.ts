/** A script may go on after its new release was refused, and empty the old one. So a refused successor still counts. */

import { type Change, metaOf } from "../change/change.js";
import { labelValue } from "../kube/selector.js";
import type { Workload } from "../kube/workload.js";
import { isCopiedFromOwner, isSameObject, servingPods } from "../kube/workload.js";
import { relationOf } from "../releases/family.js";
import type { FamilyKind } from "../releases/family-index.js";
import { candidatesFor, FAMILY_KINDS } from "../releases/family-index.js";
import { cachedRevisionTime, oldestRevisionFirst } from "../releases/order.js";
import { balancesTraffic, servicesOf, takesOver } from "../releases/services.js";
import { isAutomatic, senderOf } from "../senders/recognise.js";
import { sameValue } from "../util/json.js";
import { STEPS_PER_TURN, withinSteps } from "../util/work-budget.js";
import type { RefusalRecord } from "./refusal-record.js";
import type { ReviewContext } from "./review-context.js";
import type { Verdict } from "./verdict.js";

type Judge = (change: Change) => Verdict | Promise<Verdict>;

/** Tells the rules of the refusal that a write follows, and records what becomes of pods that traffic may move to. */
export function withRefusals(
  change: Change,
  review: ReviewContext,
  record: RefusalRecord | undefined,
  judge: Judge,
): Verdict | Promise<Verdict> {
  if (record === undefined || isAutomatic(review.actor)) return judge(change);
  if (isOfRelease(change)) {
    const { before, after, user } = change;
    if (before !== undefined && servingPods(before) > 0 && (after?.replicas ?? 0) === 0)
      return record.recall(user.name, before, review.now).then((refused) => {
        // A workload whose own template was refused may still be parked or deleted.
        const isItself = refused?.kind === change.kind && refused.name === before.name;
        return judge(isItself ? change : { ...change, refusedSuccessor: refused });
      });
    if (!change.dryRun && after !== undefined && after.replicas > 0) {
      if (before === undefined || before.replicas === 0)
        return judgeNewPods(change, () => predecessorOf(after, review), review, record, judge);
      if (gainsAddress(before, after, review)) return judgeNewPods(change, () => before, review, record, judge);
    }
  }
  const verdict = judge(change);
  // Only a verdict with findings comes as a promise.
  if (!(verdict instanceof Promise) || change.operation !== "UPDATE" || change.dryRun) return verdict;
  return verdict.then((first) => judgeAgain(change, first, review, record, judge));
}

async function judgeNewPods(
  change: Change<FamilyKind>,
  replaced: () => Workload | undefined,
  review: ReviewContext,
  record: RefusalRecord,
  judge: Judge,
): Promise<Verdict> {
  const verdict = await judge(change);
  const serving = verdict.mode === "enforce" ? replaced() : undefined;
  if (serving === undefined) return verdict;
  const { kind, ref, user } = change;
  if (verdict.findings.some(({ action }) => action === "deny"))
    await record.remember(user.name, serving, { kind, name: ref.name, at: review.now });
  else await record.forget(user.name, serving, review.now);
  return verdict;
}

/**
 * Half a move of traffic only warns, unless the pods that it is for have been refused. A sender that would stop here
 * could never reach the mended release.
 */
async function judgeAgain(
  change: Change,
  verdict: Verdict,
  { now }: ReviewContext,
  record: RefusalRecord,
  judge: Judge,
): Promise<Verdict> {
  const half = verdict.findings.find(({ action, reason }) => action === "warn" && reason === "may-be-intended");
  const serving = half && (half.workload ?? (isOfRelease(change) ? change.before : undefined));
  if (serving === undefined || senderOf(change, metaOf(change))?.stopsAfter?.includes("UPDATE")) return verdict;
  const refusedSuccessor = await record.recall(change.user.name, serving, now);
  return refusedSuccessor === undefined ? verdict : judge({ ...change, refusedSuccessor });
}

function isOfRelease(change: Change): change is Change<FamilyKind> {
  return change.operation !== "SCAN" && FAMILY_KINDS.some((kind) => kind === change.kind);
}

/**
 * Whether serving pods get a label of a new key, or one more port, and keep their Services. The next write may move a
 * Service there. Holding that back is safe, since it reaches the old pods and the new ones as it is.
 */
function gainsAddress(before: Workload, after: Workload, { cluster }: ReviewContext): boolean {
  const [old, next] = [before.template, after.template];
  const hasNewKey = Object.keys(next.labels).some((key) => labelValue(old.labels, key) === undefined);
  if (!(hasNewKey || next.portNumbers.length > old.portNumbers.length) || servingPods(before) === 0) return false;
  const keepsServices = withinSteps(STEPS_PER_TURN, () => {
    const services = servicesOf(before, cluster);
    return services.length > 0 && services.every((service) => takesOver(after, old, service));
  });
  return keepsServices === true;
}

/** The newest release of the workload's app that has a ready pod. */
function predecessorOf(workload: Workload, { cluster, policy: { releaseKeys } }: ReviewContext): Workload | undefined {
  return withinSteps(STEPS_PER_TURN, () => {
    const services = servicesOf(workload, cluster).filter((service) => balancesTraffic(service, cluster));
    const serving = candidatesFor(workload, cluster, releaseKeys, services).filter(
      (other) =>
        servingPods(other) > 0 && (relationOf(workload, other, releaseKeys, services) || isRenamed(other, workload)),
    );
    return oldestRevisionFirst(serving, (release) => cachedRevisionTime(release, cluster)).at(-1);
  });
}

/** A chart may give a server and its worker one selector, but not the server's ports too. */
function isRenamed(old: Workload, next: Workload): boolean {
  const { portNumbers } = next.template;
  const hasSamePorts = portNumbers.length > 0 && sameValue(portNumbers, old.template.portNumbers);
  return hasSamePorts && !isSameObject(old, next) && !isCopiedFromOwner(old) && sameValue(old.selector, next.selector);
}
