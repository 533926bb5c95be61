/** Finds the steps that rollguard may be holding, and asks the engine what the webhook would answer to each. */

import { ANONYMOUS, type Change, changeOf, type User } from "../change/change.js";
import type { Policy } from "../config/policy.js";
import { Engine } from "../engine/engine.js";
import { isReleaseKind } from "../kinds/index.js";
import { deploymentBudget } from "../kube/strategy.js";
import type { Workload } from "../kube/workload.js";
import { currentReplicaSet, oldestFirst } from "../releases/order.js";
import { setStuckScaling } from "../releases/stuck-scaling.js";
import { unreadySuccessorOf } from "../rules/releases/unready-successor/held-releases.js";
import { unreadySuccessor } from "../rules/releases/unready-successor/index.js";
import type { Cluster } from "../store/cluster-view.js";
import { replicaSetsOf } from "../store/owned.js";
import { NONE } from "../util/json.js";

/** A step that takes ready pods from a release whose successor has none. */
export interface Step {
  /** The release that would shrink, and its size afterwards. */
  readonly old: Workload;
  readonly to: number;
  readonly successor: Workload;
  /** The Deployment controller wants to take it. Any other step is one that a person or a tool might take. */
  readonly isByController: boolean;
}

export interface HoldInputs {
  readonly cluster: Cluster;
  readonly settings: Policy;
  readonly now: number;
}

/** "unknown" where the rule could not learn what it needs. */
export type HoldVerdict = "held" | "free" | "unknown";

/** No API server waits for these verdicts, and no rule needs to wait for the cluster to move on. */
export const UNHURRIED = { deadlineMs: 30_000, patienceMs: 0 };

const CONTROLLER: User = { name: "system:serviceaccount:kube-system:deployment-controller", groups: NONE };

/**
 * The scale-down that the Deployment controller's own arithmetic calls for, while the new ReplicaSet has no available
 * pod. Unless it is refused, the controller takes it within milliseconds.
 */
export function controllerStepOf(deployment: Workload, { cluster }: HoldInputs): Step | undefined {
  const { kind, strategy, replicas, paused } = deployment;
  if (kind !== "Deployment" || paused || strategy.type !== "RollingUpdate" || replicas === 0) return undefined;
  const sets = replicaSetsOf(deployment, cluster);
  const successor = currentReplicaSet(deployment, sets);
  if (successor === undefined || successor.available > 0 || setStuckScaling(deployment, sets)) return undefined;
  const serving = oldestFirst(sets, deployment).filter((set) => availablePods(set) > 0);
  const available = serving.reduce((sum, set) => sum + availablePods(set), 0);
  const surplus = available - (replicas - deploymentBudget(strategy, replicas).unavailable);
  const [old] = serving;
  if (old === undefined || surplus <= 0) return undefined;
  return { old, to: Math.max(availablePods(old) - surplus, 0), successor, isByController: true };
}

/** A status lags behind a scale-down. */
function availablePods({ available, replicas }: Workload): number {
  return Math.min(available, replicas);
}

/** The removal of a serving workload, where a newer release of its app has no ready pod. */
export function removalStepOf(old: Workload, inputs: HoldInputs): Step | undefined {
  const successor = unreadySuccessorOf(old, inputs);
  return successor && { old, to: 0, successor, isByController: false };
}

export async function verdictOnStep(step: Step, { cluster, settings, now }: HoldInputs): Promise<HoldVerdict> {
  const engine = new Engine(cluster, () => settings, { ...UNHURRIED, rules: [unreadySuccessor], now: () => now });
  const { mode, findings, failures } = await engine.validate(toChange(step));
  if (findings.some(({ action }) => action === "deny")) return "held";
  const mayDeny = mode === "enforce" && settings.actionOf(unreadySuccessor, step.old.namespace) === "deny";
  return mayDeny && failures.length > 0 ? "unknown" : "free";
}

function toChange({ old, to, isByController }: Step): Change {
  const user = isByController ? CONTROLLER : ANONYMOUS;
  return isReleaseKind(old.kind)
    ? changeOf(old.kind, { operation: "UPDATE", user }, { before: old, after: { ...old, replicas: to } })
    : changeOf("DaemonSet", { operation: "DELETE", user }, { before: old });
}
