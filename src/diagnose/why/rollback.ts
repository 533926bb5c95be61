/** Offers a rollback, but only to a revision that is known to have served and would not meet the same fault. */

import type { PodSpec } from "../../kube/pod-spec.js";
import type { Workload } from "../../kube/workload.js";
import { failureOf } from "../../releases/failing.js";
import { commandOn } from "../../rules/shared/phrases.js";
import type { RollbackTarget } from "../../rules/shared/rollback.js";
import { historyCommand, rollbackOf } from "../../rules/shared/rollback.js";
import { isOrdered, revisionOf } from "../../rules/shared/statefulset-pods.js";
import { deployToolOf } from "../../senders/recognise.js";
import { NONE } from "../../util/json.js";
import { kubectl, listOf } from "../../util/text.js";
import type { Cause, RolloutState, WayOut } from "./explanation.js";
import { type Revision, revisionsOf } from "./revisions.js";
import { obstacleTo, templateOf } from "./rollback-obstacles.js";
import { servicesBackTo } from "./services-back.js";
import { lastGoodUpgrade } from "./upgrades.js";

type Advice = Pick<Cause, "details" | "waysOut">;

const NO_ADVICE: Advice = { details: NONE, waysOut: NONE };
/** `causes` are those that a bad template could be behind. */
export async function adviseRollback(rollout: RolloutState, causes: readonly Cause[]): Promise<Advice> {
  const { workload, wanted, source } = rollout;
  const revisions = await revisionsOf(rollout);
  const [old, current] = [revisions.filter((each) => !each.isCurrent), revisions.find((each) => each.isCurrent)];
  const failures = ({ pods }: Revision) => pods.flatMap((pod) => failureOf(pod, source.state.time) ?? NONE);
  const serving = old.filter(({ ready }) => ready > 0);
  const isRefused = causes.some(({ cause }) => cause === "quota" || cause === "pod-refused");
  // The way back has been taken already, or the fault is not the template's.
  if (current?.hasServed && (serving.length === 0 || (failures(current).length === 0 && !isRefused))) return NO_ADVICE;
  if (old.length === 0) return NO_ADVICE;

  const history = [{ text: "List its revisions", command: historyCommand(workload) }];
  const known = serving.length > 0 ? serving : old.filter(({ hasServed }) => hasServed);
  // The failed revision's pods may hold the room that an unschedulable one lacks.
  const holdsRoom = (revision: Revision): boolean =>
    revision.pods.some(({ podSpec }) => podSpec.nodeName !== undefined);
  const isSound = (revision: Revision): boolean =>
    failures(revision).every(
      (failure) => failure === "unschedulable" && revisions.some((other) => other !== revision && holdsRoom(other)),
    );
  const target = known.findLast(isSound) ?? known.at(-1);
  if (target === undefined) {
    const numbers = listOf(old.map(({ number }) => `${number}`).reverse(), 10);
    const detail = `No rollback is offered, since rollguard cannot tell whether an earlier revision ever served. There ${old.length > 1 ? "are revisions" : "is revision"} ${numbers}.`;
    return { details: [detail], waysOut: history };
  }
  const earlier = await templateOf(target, rollout);
  if (target.ready < wanted) {
    const obstacle = isSound(target) ? await obstacleTo(earlier, causes, rollout) : "Its pods are failing too.";
    if (obstacle)
      return { details: [`A rollback to revision ${target.number} would not help. ${obstacle}`], waysOut: NONE };
  }
  const upgrade = await lastGoodUpgrade(target, revisions[revisions.indexOf(target) + 1], rollout);
  const back = { revision: target.number, isPrevious: target === old.at(-1), upgrade };
  return { details: NONE, waysOut: waysBack(back, earlier.template, rollout) };
}

function waysBack(target: RollbackTarget, earlier: PodSpec | undefined, rollout: RolloutState): WayOut[] {
  const { workload, pods = NONE, source } = rollout;
  const { command, instruction, caveat } = rollbackOf(workload, target);
  // An ordered StatefulSet waits for the failed revision's pod to be ready before it would replace it.
  const failed = (isOrdered(workload) ? pods : NONE)
    .filter((pod) => !pod.ready && revisionOf(pod) !== workload.stateful?.currentRevision)
    .map(({ name }) => name);
  const clear =
    failed.length === 0 ? undefined : kubectl(workload.namespace, "delete", "pod", "--wait=false", ...failed);
  const text = `Roll back to revision ${target.revision}, which served`;
  const history = caveat === undefined ? NONE : [{ text: caveat, command: historyCommand(workload) }];
  if (command === undefined) {
    // The delete is no way out by itself, so it is not offered as one.
    const then = clear ? ` Then delete what the failed revision left: ${clear}` : "";
    return [{ text: `${text}: ${instruction}.${then}` }, ...history];
  }
  const isByTool = deployToolOf(workload) !== undefined;
  // A deploy tool brings its Services back too, and may fail on another object after it has written this one.
  const patches = earlier && !isByTool ? servicesBackTo(earlier, workload, source.state.cluster) : NONE;
  const steps = [text, clear && "delete what the failed one left", patches.length > 0 && "point its Service back"];
  const commands = [earlier && isByTool && dropAccount(earlier, workload), command, clear, ...patches].filter(Boolean);
  return [{ text: steps.filter(Boolean).join(", and "), command: commands.join(isByTool ? "; " : " && ") }, ...history];
}

/** The API server copies `serviceAccountName` to an older field, from which it fills it in again once a tool removes it. */
function dropAccount(earlier: PodSpec, workload: Workload): string | undefined {
  const hasAccount = ({ references }: PodSpec): boolean => references.some(({ kind }) => kind === "ServiceAccount");
  if (hasAccount(earlier) || !hasAccount(workload.template)) return undefined;
  const spec = { template: { spec: { serviceAccountName: null, serviceAccount: null } } };
  return commandOn(workload, "patch", "--patch", JSON.stringify({ spec }));
}
