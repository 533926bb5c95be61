/** `why` on a workload: what the control plane shows, and what the rules make of it. */

import type { Judgement } from "../../engine/verdict.js";
import type { Pod } from "../../kinds/pod.js";
import { isDeleting } from "../../kube/meta.js";
import { RULES } from "../../rules/index.js";
import { commandOn } from "../../rules/shared/phrases.js";
import { NONE } from "../../util/json.js";
import type { Cause, Diagnosis, RolloutState } from "./explanation.js";
import { heldSiblings, heldStep, specHolds, stuckScaling } from "./holds.js";
import { podCauses, terminating } from "./pod-causes.js";
import { lacksReplicaSet, refusal } from "./refusal.js";
import { adviseRollback } from "./rollback.js";
import { TEMPLATE_RULES } from "./rollback-obstacles.js";
import { isFinished } from "./rollout.js";
import { scan } from "./scan.js";
import { stopOldPodFirst, toWayOut } from "./ways-out.js";

/** For each cause, the rules whose findings say what is behind it. */
const EXPLAINED_BY: Partial<Record<Cause["cause"], readonly string[]>> = {
  "pod-refused": ["missing-reference", "limit-range", "unit-mistake"],
  quota: ["quota", "unit-mistake"],
  unschedulable: ["missing-reference", "never-fits", "unit-mistake"],
  "not-started": ["missing-reference", "unit-mistake", "unusable-image"],
  "not-ready": ["missing-reference"],
  crashing: ["unit-mistake"],
  "image-pull": ["unusable-image"],
  terminating: ["stuck-terminating"],
  "on-delete": ["ondelete-pending"],
};
/** Their findings on an unfinished rollout restate its causes. */
const RESTATING_RULES = ["unready-successor", "surge-deadlock", "stuck-revert", "halted-scale"];
/** A new template is likely to be at fault for these. */
const MENDED_BY_ROLLBACK: readonly Cause["cause"][] = [
  "crashing",
  "image-pull",
  "unschedulable",
  "quota",
  "pod-refused",
  "missing-reference",
  "not-started",
  "not-ready",
  "held",
];

/** With `only`, the causes of that one pod, and none of the rollout's own. */
export async function diagnoseRollout(rollout: RolloutState, only?: Pod): Promise<Diagnosis> {
  const { workload, pods, wanted, ready, updated } = rollout;
  const { findings, failures } = await scan(workload, rollout);
  const siblings = only ? { causes: NONE, notes: NONE } : await heldSiblings(rollout);
  const own = !only && isFinished(rollout) ? NONE : await causesOf(rollout, findings, only);
  const causes = [...own, ...siblings.causes];
  const healthy = causes.length === 0;

  const told = new Set(causes.flatMap(({ details }) => details));
  const isNews = ({ rule, message }: Judgement): boolean =>
    !told.has(message) &&
    ((healthy && siblings.notes.length === 0) || !RESTATING_RULES.includes(rule)) &&
    !isTurnedOff(rule, rollout);
  const warnings = [
    ...siblings.notes,
    ...findings.filter(isNews).map(({ rule, message, fix }) => `[${rule}] ${message} ${fix}`),
    ...(healthy && workload.paused ? [`${workload.name} is paused, so its next change will not roll out.`] : NONE),
    ...(healthy ? stuckScaling(rollout).map(({ message, waysOut: [way] }) => `${message} Run: ${way?.command}`) : NONE),
  ];
  const unchecked = failures.map(({ rule, message }) => `what ${rule} finds: ${message}`);
  return { wanted, total: pods?.length, ready, updated, causes, warnings, failures: unchecked };
}

function isTurnedOff(id: string, { policy, workload }: RolloutState): boolean {
  return RULES.some((rule) => rule.id === id && policy.actionOf(rule, workload.namespace) === "off");
}

async function causesOf(rollout: RolloutState, findings: readonly Judgement[], only?: Pod): Promise<readonly Cause[]> {
  const shown = only ? await podCauses([only], rollout, NONE) : await causesShown(rollout, findings);
  if (shown.length === 0) return [inProgress(rollout)];
  const mendable = shown.filter(({ cause }) => MENDED_BY_ROLLBACK.includes(cause));
  const back = mendable.length === 0 ? undefined : await adviseRollback(rollout, mendable);
  const untold = new Set(findings);
  return shown.map((each) => {
    const behind = [...untold].filter(({ rule }) => EXPLAINED_BY[each.cause]?.includes(rule));
    for (const finding of behind) untold.delete(finding);
    const cause = withFindings(each, behind);
    if (back === undefined || each !== mendable[0]) return cause;
    // A rollback costs no ready pod, so it comes before the ways that do.
    return { ...cause, details: [...cause.details, ...back.details], waysOut: [...back.waysOut, ...cause.waysOut] };
  });
}

async function causesShown(rollout: RolloutState, findings: readonly Judgement[]): Promise<Cause[]> {
  // With a faulty template, giving up an old pod would start no new one.
  const isTemplateFaulty = findings.some(({ rule }) => TEMPLATE_RULES.includes(rule));
  const makeRoom = isTemplateFaulty || lacksReplicaSet(rollout) ? NONE : stopOldPodFirst(rollout);
  return [
    ...unreadyOrdinals(rollout, findings, "stuck-revert"),
    ...(await refusal(rollout, makeRoom)),
    ...(await podCauses(rollout.pods ?? NONE, rollout, makeRoom)),
    ...terminating(rollout),
    ...unreadyOrdinals(rollout, findings, "halted-scale"),
    ...(await heldStep(rollout)),
    ...stuckScaling(rollout),
    ...specHolds(rollout),
  ];
}

function withFindings(cause: Cause, findings: readonly Judgement[]): Cause {
  return {
    cause: findings.some(({ rule }) => rule === "missing-reference") ? "missing-reference" : cause.cause,
    message: cause.message,
    details: [...cause.details, ...findings.map(({ message }) => message)],
    waysOut: [...findings.map(({ fix }) => toWayOut(fix)), ...cause.waysOut],
  };
}

/** An unready pod is in the way only where the set has something else to do. */
function unreadyOrdinals(
  { workload, pods, wanted, updated }: RolloutState,
  findings: readonly Judgement[],
  id: string,
): readonly Cause[] {
  if (workload.stateful === undefined || (pods?.length === wanted && updated >= wanted)) return NONE;
  return findings
    .filter(({ rule }) => rule === id)
    .map((each) => ({ cause: "unready-ordinal", message: each.message, details: NONE, waysOut: [toWayOut(each.fix)] }));
}

function inProgress({ workload, pods, source }: RolloutState): Cause {
  const { name, minReadySeconds, ready, available, isObserved, strategy } = workload;
  let message =
    pods === undefined
      ? "It has not finished, and its pods cannot be read."
      : "It is under way, and no pod is failing.";
  if (ready > available) message = `Its pods must stay ready for ${minReadySeconds} s before they count as available.`;
  if (source.isLive && !isObserved) message = `Its controller has not yet seen the latest change to ${name}.`;
  if (isDeleting(workload)) message = `${name} is being deleted.`;
  const command =
    strategy.type === "" || strategy.type === "OnDelete"
      ? commandOn(workload, "get", "--watch")
      : commandOn(workload, "rollout status");
  return { cause: "in-progress", message, details: NONE, waysOut: [{ text: "Follow it", command }] };
}
