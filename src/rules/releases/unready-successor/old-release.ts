/** A person's or a tool's step that takes ready pods from one release of an app. */

import type { RefusedSuccessor } from "../../../change/change.js";
import { belongsTo, type Pod } from "../../../kinds/pod.js";
import type { Service } from "../../../kinds/service.js";
import { selects } from "../../../kube/selector.js";
import { scaled } from "../../../kube/strategy.js";
import { type Workload, wantedPods, wantsPods } from "../../../kube/workload.js";
import { mayStillStart } from "../../../releases/failing.js";
import { differInBareVersion, isOwnedRevision, type Sibling } from "../../../releases/family.js";
import { oldestFirst } from "../../../releases/order.js";
import { servesBoth } from "../../../releases/services.js";
import { isAppOff } from "../../../senders/marks.js";
import { NONE } from "../../../util/json.js";
import type { Context, Finding, Lift } from "../../rule.js";
import { needsOldPods } from "../../shared/making-room/index.js";
import { hasReadyPods, livePods, liveReleases, liveServices, podsQuery, type Removal } from "../../shared/removal.js";
import { afterRefusal, emptiedEarly, lostPods, thinSuccessor, unavailableSuccessor } from "./findings.js";
import { type Succession, successionOf } from "./succession.js";

/** How many unready releases are looked at closely, the newest first. Each may cost a round of reads. */
const MOST_EXAMINED = 4;

interface Step extends Removal, Succession {
  /** The controller that owns the release takes the step. It has a plan of its own, as a rollback has. */
  readonly isByOwner: boolean;
}

export function judgeRemoval(removal: Removal, context: Context): readonly Finding[] {
  const { before, after, left } = removal;
  const isByOwner =
    context.actor === "service-account" && isOwnedRevision(before) && before.owner?.kind !== "Deployment";
  if (isByOwner && isAppOff(after ?? before)) return NONE;

  const all = liveReleases(removal, context);
  const { refusedSuccessor } = removal;
  if (refusedSuccessor !== undefined && !hasSuccessorSince(refusedSuccessor, before, all, context))
    return hasReadyPods(before, 1, context) ? [afterRefusal(removal, refusedSuccessor)] : NONE;
  const revisions = isByOwner ? all.filter(({ relation }) => relation.basis === "owner") : NONE;
  const awaited = left === 0 ? awaitedRevision(before, revisions, context) : undefined;
  if (awaited !== undefined) return [emptiedEarly(removal, awaited)];

  const wanting = (among: readonly Sibling[]): Sibling[] => among.filter(({ release }) => wantsPods(release));
  const siblings = wanting(revisions).length > 0 ? wanting(revisions) : wanting(all);
  const isPlainlyServing = ({ release }: Sibling): boolean =>
    release.stateful === undefined && release.available >= servingCountOf(release, context);
  const doubtful = siblings.filter((sibling) => !isPlainlyServing(sibling)).map(({ release }) => release);
  if (doubtful.length === 0) return NONE;
  // Its own pods show whether an unready release needs their place. Asking for them now saves a round of reads.
  context.prefetch((doubtful.some(({ ready }) => ready === 0) ? [before, ...doubtful] : doubtful).map(podsQuery));
  if (!hasReadyPods(before, left + 1, context)) return NONE;

  // The last ready pod of all stays whichever release is newer, so there a failure to read their revisions is no matter.
  const isLastOfAll = left === 0 && siblings.every(({ release }) => release.ready === 0);
  const order = (): Succession => successionOf(before, siblings, context);
  const step = { ...removal, ...(isLastOfAll ? context.untracked(order) : order()), isByOwner };
  const ready = step.newer.filter(({ release }) => hasReadyPods(release, floorOf(release, context), context));
  return ready.length > 0 ? warnOfWeakSuccessor(step, ready, context) : judgeUnready(step, context);
}

/** The refused one has been mended, or a later release has come. Either is judged as any successor is. */
function hasSuccessorSince(
  { kind, name }: RefusedSuccessor,
  before: Workload,
  all: readonly Sibling[],
  context: Context,
): boolean {
  const siblings = all.filter(({ release }) => wantsPods(release));
  if (siblings.length > 0 && successionOf(before, siblings, context).newer.length > 0) return true;
  // By name, since what related the two, such as a Service, may have gone meanwhile.
  return context.live({ kind, namespace: before.namespace, name }).records?.some(wantsPods) ?? false;
}

/** Argo Rollouts empties stable before it grows the new ReplicaSet, and a refusal would keep it from doing so. */
function awaitedRevision(before: Workload, revisions: readonly Sibling[], context: Context): Workload | undefined {
  if (before.owner?.kind !== "Rollout") return undefined;
  const others = revisions.map(({ release }) => release);
  const newest = oldestFirst([before, ...others]).at(-1);
  if (newest === undefined || newest === before || wantsPods(newest)) return undefined;
  return others.some((release) => wantsPods(release) && hasReadyPods(release, 1, context)) ? undefined : newest;
}

function floorOf(release: Workload, { settings }: Context): number {
  const wanted = wantedPods(release);
  return Math.min(Math.max(scaled(settings.readyFloor, wanted, Math.ceil), 1), wanted);
}

/** With this many ready pods a successor needs no warning: the configured floor, and half of those that it wants. */
function servingCountOf(release: Workload, context: Context): number {
  return Math.max(floorOf(release, context), wantedPods(release) / 2);
}

function warnOfWeakSuccessor(step: Step, ready: readonly Sibling[], context: Context): readonly Finding[] {
  const { before, left, isByOwner } = step;
  const [newest] = ready;
  if (newest === undefined || (left > 0 && (isByOwner || newest.relation.basis === "service"))) return NONE;
  const isWaiting = ({ release }: Sibling): boolean => release.minReadySeconds > 0 && release.available === 0;
  if (ready.every(isWaiting)) return [unavailableSuccessor(before, newest.release, context)];
  if (isByOwner || ready.some(({ release }) => hasReadyPods(release, servingCountOf(release, context), context)))
    return NONE;
  return [thinSuccessor(before, newest.release, context)];
}

/** No newer release is ready. The finding names the first sibling that is visibly failing, or else the first. */
function judgeUnready(step: Step, context: Context): readonly Finding[] {
  const { before, newer, older } = step;
  const unready = [...newer, ...older.filter(({ release }) => release.ready === 0)].slice(0, MOST_EXAMINED);
  const forbidding = unready.filter((sibling) => forbids(sibling, step, context));
  const [first] = forbidding;
  if (first === undefined) return NONE;
  const needs = unready.map(({ release }) => needsOldPods(release, [before], context));
  if (needs.includes(true)) return NONE;

  const isCertain = !unready.some(({ release }, at) => needs[at] === undefined && isKeptWaiting(release, context));
  const liftedBy = forbidding.map(({ release, relation }): Lift => {
    const isStarting = (livePods(release, context) ?? NONE).every((each) => mayStillStart(each, context));
    return { role: "release", objects: [release], relation, isStarting };
  });
  const sibling = forbidding.find((_, at) => !liftedBy[at]?.isStarting) ?? first;
  return [{ ...lostPods(step, sibling, newer.includes(sibling), context), isCertain, liftedBy }];
}

/** The weaker the evidence that the two are one app, the closer to the last ready pod a denial starts. */
function forbids(sibling: Sibling, step: Step, context: Context): boolean {
  const { release, relation } = sibling;
  const { before, left, newer, older, isByOwner } = step;
  if (relation.basis === "service")
    return left === 0 && relation.services.some((service) => hasNoOtherEndpoint(service, step, context));

  const isLastPodBeside = (others: readonly Sibling[]): boolean =>
    left === 0 && !others.some((other) => hasReadyPods(other.release, 1, context));
  if (isByOwner || !newer.includes(sibling)) return isLastPodBeside([...newer, ...older]);
  if (relation.basis === "variants") return isLastPodBeside(older);
  return left === 0 || relation.basis !== "release-keys" || !mayBeTwoApis(before, release, context);
}

function hasNoOtherEndpoint(service: Service, { before, newer, older }: Step, context: Context): boolean {
  const isEndpoint = ({ release }: Sibling): boolean => release.ready > 0 && servesBoth(service, before, release);
  if ([...newer, ...older].some(isEndpoint)) return false;
  const { namespace, selector, ports } = service;
  const pods = context.live({ kind: "Pod", namespace, selector }).records ?? NONE;
  const targets = ports.map(({ namedTarget }) => namedTarget);
  return !pods.some(
    (pod) =>
      pod.ready &&
      selects(selector, pod.labels) &&
      !belongsTo(pod, before) &&
      targets.some((target) => target === undefined || pod.podSpec.namedPorts.includes(target)),
  );
}

/** Bare versions that each have a Service of their own, and share none. */
function mayBeTwoApis(a: Workload, b: Workload, context: Context): boolean {
  if (!differInBareVersion(a, b)) return false;
  const namesOf = (workload: Workload): string[] => liveServices(workload, context).map(({ name }) => name);
  const [ofA, ofB] = [namesOf(a), namesOf(b)];
  return ofA.length > 0 && ofB.length > 0 && !ofA.some((name) => ofB.includes(name));
}

/** A quota, a gate or a scheduler holds its pods back. Pods that have yet to be tried can wait for the step's retry. */
function isKeptWaiting(release: Workload, context: Context): boolean {
  const isHeldBack = (pod: Pod): boolean =>
    pod.podSpec.nodeName === undefined && (pod.unschedulable !== undefined || !pod.podSpec.usesDefaultScheduler);
  const isWaiting = release.replicaFailure !== undefined || (livePods(release, context) ?? NONE).some(isHeldBack);
  return isWaiting && context.cluster.knows("Node");
}
