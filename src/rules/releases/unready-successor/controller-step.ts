/**
 * The Deployment controller's own steps. It retries a refused one only when a ReplicaSet changes, or at the progress
 * deadline. So a step is held only where the new pod is known not to need the old pods' place.
 */

import { belongsTo, type Pod } from "../../../kinds/pod.js";
import { countAnnotation, isOwnedBy } from "../../../kube/meta.js";
import { deploymentBudget } from "../../../kube/strategy.js";
import { servingPods, type Workload, wantsPods } from "../../../kube/workload.js";
import { currentReplicaSet, oldestFirst } from "../../../releases/order.js";
import { hasServed } from "../../../releases/served.js";
import { DESIRED_REPLICAS, isSizedFor } from "../../../releases/stuck-scaling.js";
import type { Query } from "../../../store/cluster-view.js";
import { replicaSetsOf } from "../../../store/owned.js";
import { toPodRecord } from "../../../store/pod-ledger.js";
import { NONE } from "../../../util/json.js";
import { plural } from "../../../util/text.js";
import type { Context, Finding } from "../../rule.js";
import { soundLedger } from "../../shared/ledger.js";
import type { Need } from "../../shared/making-room/handover.js";
import { needOf, sharesSingleWriterClaim } from "../../shared/making-room/index.js";
import { whyNotReady } from "../../shared/phrases.js";
import type { Removal } from "../../shared/removal.js";
import { isStrict } from "../../shared/strict.js";
import { judgeOvertakenStep } from "./overtaken-step.js";
import { rollBackToSet } from "./rollback.js";
import { deploymentQuery, ofDeployment, othersOf } from "./step-reads.js";

const MAX_REPLICAS = "deployment.kubernetes.io/max-replicas";

interface Step {
  readonly deployment: Workload;
  /** The ReplicaSet of the Deployment's template, unless that is the one being shrunk. */
  readonly successor: Workload | undefined;
  /** The Deployment's other ReplicaSets. */
  readonly others: readonly Workload[];
  /** How many ready pods the app has afterwards. */
  readonly readyAfter: number;
  readonly isResize: boolean;
}

export function isControllerStep({ before, after }: Removal, { actor }: Context): boolean {
  return (
    actor === "control-plane" &&
    after !== undefined &&
    before.kind === "ReplicaSet" &&
    before.owner?.kind === "Deployment"
  );
}

export function judgeControllerStep(removal: Removal, context: Context): readonly Finding[] {
  const overtaken = judgeOvertakenStep(removal, context);
  if (overtaken.length > 0 || !mayBeHeld(removal, context)) return overtaken;
  return holdByLedger(removal, context) ?? holdByLiveReads(removal, context);
}

/**
 * The usual hold costs one read, since the controller's few workers wait for us. If the cache has missed a ready pod,
 * the controller counts that pod in the Deployment's status and tries again, and then the live Deployment shows it.
 */
function holdByLedger(removal: Removal, context: Context): readonly Finding[] | undefined {
  const { before } = removal;
  const ledger = context.cluster.stale.has("ReplicaSet") ? undefined : soundLedger(context);
  const deployment = ledger && context.live(deploymentQuery(before)).records?.[0];
  if (ledger === undefined || deployment === undefined || deployment.ready > before.ready) return undefined;
  const sets = context.untracked(() => replicaSetsOf(deployment, context.cluster));
  const step = stepAmong(removal, deployment, sets, context);
  const successor = step?.successor;
  if (step === undefined || successor === undefined || !isGuarded(step, context)) return undefined;
  if (step.others.some((set) => set.ready > 0 || wantsPods(set) !== (set === successor))) return undefined;

  const [old, own] = [[...ledger.ownedBy(before)], [...ledger.ownedBy(successor)]];
  if (old.length < before.ready || own.length === 0 || own.some(({ ready }) => ready)) return undefined;
  if ([...old, ...own].some(({ terminating }) => terminating)) return undefined;
  const pods = own.map(toPodRecord);
  const need = needOf(successor, [before], [...old.map(toPodRecord), ...pods], context);
  return allowsHold(need, deployment) ? [held(removal, step, stateOf(successor, pods))] : undefined;
}

/** The controller may have made the successor milliseconds ago. The Deployment, its sets and its pods are read together. */
function holdByLiveReads(removal: Removal, context: Context): readonly Finding[] {
  const { before } = removal;
  const step = liveStep(removal, context, [ofDeployment("Pod", before)]);
  if (step === undefined || !isGuarded(step, context)) return NONE;
  const { successor } = step;
  // With no new pod wanted yet, the same sync has cleared away a failed release, and that wakes the controller again.
  if (successor === undefined || !wantsPods(successor)) return [held(removal, step, "the new release has no pod yet")];

  const pods = context.live(ofDeployment("Pod", before)).records;
  const own = pods?.filter((pod) => belongsTo(pod, successor)) ?? NONE;
  // Until the status counts a ready pod, the next release would clear it away as unhealthy, and leave none.
  if (successor.minReadySeconds === 0 && own.some((pod) => pod.ready)) context.waitForCluster();
  const old = [before, ...step.others.filter((set) => set !== successor)];
  return mayHold(needOf(successor, old, pods, context), before, step, context)
    ? [held(removal, step, stateOf(successor, own))]
    : NONE;
}

function isGuarded({ isResize, readyAfter, deployment }: Step, context: Context): boolean {
  return !isResize && (readyAfter === 0 || isStrict(deployment, context));
}

function stateOf(successor: Workload, pods: readonly Pod[]): string {
  const { name, ready, replicas, minReadySeconds, replicaFailure } = successor;
  if (ready === 0 && !pods.some((pod) => pod.ready))
    return `its successor ${name} has 0 of ${replicas} ready${whyNotReady(pods, replicaFailure)}`;
  return minReadySeconds === 0
    ? `the status of its successor ${name} does not count its ready pod yet`
    : `no pod of its successor ${name} has been ready for its minReadySeconds of ${minReadySeconds}`;
}

function held({ before, left }: Removal, step: Step, state: string): Finding {
  const ready = servingPods(before);
  return {
    harm: "outage",
    isCertain: true,
    takesLastPod: left === 0,
    message: `${before.name} would lose ${ready - left} of its ${plural(ready, "ready pod")} while ${state}.`,
    fix: `The rollout resumes by itself once a new pod is ${step.deployment.minReadySeconds > 0 ? "available" : "ready"}.${wayBack(step, before)}`,
  };
}

/** Nothing where the Deployment is on its way back already, to this set or to another that has served. */
function wayBack({ deployment, successor }: Step, set: Workload): string {
  const isRollback = set.identity.equals(deployment.identity) || (successor?.ready === 0 && hasServed(successor));
  return isRollback ? "" : ` Otherwise, roll back: ${rollBackToSet(deployment, set)}`;
}

/** Room can be lost after a hold, and only the progress deadline then makes the controller try again. */
function allowsHold(need: Need, { progressDeadlineSeconds }: Workload): boolean {
  return need === "independent" || (need === "has-room" && progressDeadlineSeconds !== undefined);
}

/** As `allowsHold`, and waits for an answer or reports the want of one. */
function mayHold(need: Need, set: Workload, { deployment, readyAfter }: Step, context: Context): boolean {
  if (allowsHold(need, deployment)) return true;
  if (need === "needs-old-pods") return false;
  if (need === "has-room") context.waitForCluster();
  const reason = typeof need === "object" ? need.unknown : "its new pod has no node, and it has no progress deadline";
  if (readyAfter === 0) context.noAnswer(`${set.name} may take the last ready pod of ${deployment.name}: ${reason}`);
  return false;
}

/** A refused resize would block every later release, so the last ready pod is kept by changing the step instead. */
export function keepLastReplica(removal: Removal, context: Context): readonly Finding[] {
  const isAtStake =
    removal.left === 0 && context.untracked(() => mayBeResize(removal, context)) && mayBeHeld(removal, context);
  const step = isAtStake ? liveStep(removal, context) : undefined;
  if (step === undefined || !step.isResize || step.readyAfter > 0) return NONE;
  return [
    {
      harm: "outage",
      isCertain: true,
      takesLastPod: true,
      message: `${removal.before.name} keeps 1 replica instead of 0: it has the last ready pod of ${step.deployment.name}.`,
      fix: `That pod serves until another is ready.${wayBack(step, removal.before)}`,
      repair: [{ path: ["spec", "replicas"], from: 0, to: 1 }],
    },
  ];
}

/** Spares an ordinary step the live reads. A resize shows in annotations that are out of date, which a cache has too. */
function mayBeResize({ before, after = before }: Removal, { cluster }: Context): boolean {
  const deployment = cluster.get("Deployment", before.namespace, before.owner?.name ?? "");
  if (deployment === undefined || cluster.stale.has("ReplicaSet")) return true;
  const others = replicaSetsOf(deployment, cluster).filter((set) => set.name !== before.name && wantsPods(set));
  return isResize([before, ...others], after);
}

/** `active` are the ReplicaSets that want pods, and `after` is the one that the step writes. */
function isResize(active: readonly Workload[], after: Workload): boolean {
  const desired = countAnnotation(after, DESIRED_REPLICAS);
  // A pod of another set that is about to become available will wake the controller.
  const settled = (set: Workload): number =>
    set.name === after.name ? servingPods(set) : Math.min(set.available, set.replicas);
  return (
    active.some((set) => !isSizedFor(set, desired)) ||
    active.reduce((sum, set) => sum + settled(set), 0) >= (countAnnotation(after, MAX_REPLICAS) ?? Infinity)
  );
}

/** False where the step's own annotations, or the cache, show it to be harmless. */
function mayBeHeld({ before, after = before, left }: Removal, context: Context): boolean {
  const { cluster } = context;
  // The live Deployment may have moved on; the step's own annotations say what the controller was doing.
  const [desired, most] = [countAnnotation(after, DESIRED_REPLICAS), countAnnotation(after, MAX_REPLICAS)];
  if (desired === undefined || most === undefined || desired === 0 || most <= desired || left >= desired) return false;
  return context.untracked(() => {
    const cached = cluster.get("Deployment", before.namespace, before.owner?.name ?? "");
    if (cached === undefined) return true;
    if (left > 0 && !isStrict(cached, context)) return false;
    // One sync may empty several sets, faster than the cache follows. Only the budget then says that a pod stays.
    if (left === 0 && deploymentBudget(cached.strategy, desired).unavailable >= desired) return true;
    const current = currentReplicaSet(cached, replicaSetsOf(cached, cluster));
    return current === undefined || current.name === before.name || !isAvailable(current);
  });
}

function liveStep(removal: Removal, context: Context, alsoRead: readonly Query[] = NONE): Step | undefined {
  const setsQuery = ofDeployment("ReplicaSet", removal.before);
  context.prefetch([setsQuery, ...alsoRead]);
  const deployment = context.live(deploymentQuery(removal.before)).records?.[0];
  const sets = context.live(setsQuery).records;
  return deployment && sets && stepAmong(removal, deployment, sets, context);
}

/** Undefined where a newer ReplicaSet serves already, or the rollout needs these pods gone. */
function stepAmong(
  { before, after = before, left }: Removal,
  deployment: Workload,
  sets: readonly Workload[],
  context: Context,
): Step | undefined {
  if (!isOwnedBy(before, deployment)) return undefined;
  const all = othersOf(before, deployment, sets);
  if (newerServes(before, all, deployment) || needsPodsGone(before, deployment, context)) return undefined;

  const active = all.filter(wantsPods);
  const current = currentReplicaSet(deployment, [before, ...all]);
  // A new pod that is ready for a moment may yet crash, which is what minReadySeconds is for.
  const othersReady = active.reduce((sum, set) => sum + (set === current ? set.available : servingPods(set)), 0);
  return {
    deployment,
    successor: current === before ? undefined : current,
    others: all,
    readyAfter: left + othersReady,
    isResize: isResize([before, ...active], after),
  };
}

function newerServes(set: Workload, others: readonly Workload[], deployment: Workload): boolean {
  const order = oldestFirst([set, ...others], deployment);
  return order.slice(order.indexOf(set) + 1).some(isAvailable);
}

function isAvailable(set: Workload): boolean {
  return wantsPods(set) && set.available > 0;
}

function needsPodsGone(set: Workload, deployment: Workload, context: Context): boolean {
  return (
    !wantsPods(deployment) ||
    deployment.strategy.type === "Recreate" ||
    maySingletonLock(set, deployment) ||
    sharesSingleWriterClaim(set.template, deployment.template, set.namespace, context)
  );
}

/** An app of one pod often locks its files or its port, and its team lets that pod go first for this very reason. */
function maySingletonLock(set: Workload, deployment: Workload): boolean {
  const held = new Set(set.template.exclusiveUses);
  return (
    set.replicas === 1 && deployment.replicas === 1 && deployment.template.exclusiveUses.some((use) => held.has(use))
  );
}
