/** What keeps a controller from its next step: rollguard, the workload's own spec, or a deadlock in the controller. */

import type { User } from "../../change/change.js";
import { overrideHint } from "../../engine/overrides.js";
import { RELEASE_KINDS } from "../../kinds/index.js";
import { isSameObject, servingPods, type Workload } from "../../kube/workload.js";
import { DESIRED_REPLICAS, setStuckScaling } from "../../releases/stuck-scaling.js";
import { controllerStepOf, type HoldInputs, removalStepOf, type Step } from "../../reporting/holds.js";
import { wakeCommand } from "../../reporting/wake-command.js";
import { overrideOn } from "../../rules/policy/override.js";
import { giveUp } from "../../rules/releases/unready-successor/findings.js";
import { unreadySuccessor } from "../../rules/releases/unready-successor/index.js";
import { commandOn } from "../../rules/shared/phrases.js";
import { NONE } from "../../util/json.js";
import { plural } from "../../util/text.js";
import { judgeStep } from "../judge-step.js";
import type { Cause, Inquiry, RolloutState, WayOut } from "./explanation.js";
import { editOf, toWayOut } from "./ways-out.js";

/** A user whom no config lists. */
const ANYBODY: User = { name: "system:anonymous", groups: NONE };

function inputsOf({ source: { state }, policy }: Inquiry): HoldInputs {
  return { cluster: state.cluster, settings: policy, now: state.time };
}

/** A step that the Deployment controller has not taken, and what the webhook would answer to it. */
export async function heldStep(rollout: RolloutState): Promise<readonly Cause[]> {
  const { workload, source, policy } = rollout;
  const step = controllerStepOf(workload, inputsOf(rollout));
  if (step === undefined) return NONE;
  const { old, to, successor } = step;
  const shrink = `shrink ${old.name} from ${old.replicas} to ${to}`;
  const verdict = await judgeStep(step, source, policy);
  if (verdict === "free" || verdict === "unguarded") {
    const stance =
      verdict === "free" ? "rollguard would allow it now" : "rollguard is not registered for this namespace";
    const message = `The controller has yet to ${shrink}. ${stance}, but a step that was once refused is not retried.`;
    const text = "Make the controller try again, which stops those pods before a new one is ready";
    return [{ cause: "in-progress", message, details: NONE, waysOut: [{ text, command: wakeCommand(workload) }] }];
  }
  const message =
    verdict === "held"
      ? `The rollout is held by rollguard: it refuses to ${shrink} while ${successor.name} has no available pod.`
      : `The controller has yet to ${shrink}. What was read does not show whether rollguard refuses that.`;
  const details = ["It resumes by itself once a new pod is available."];
  return [{ cause: "held", message, details, waysOut: await override(workload, rollout) }];
}

/** The holds on other releases for which this one is the cause, and a note where this one is kept for a successor. */
export async function heldSiblings(rollout: RolloutState): Promise<{ causes: Cause[]; notes: string[] }> {
  const { workload, source, policy } = rollout;
  const { cluster } = source.state;
  const releases = [...RELEASE_KINDS, "DaemonSet" as const].flatMap((kind) => cluster.list(kind, workload.namespace));
  const steps = releases.flatMap((old) => removalStepOf(old, inputsOf(rollout)) ?? NONE);
  const [causes, notes]: [Cause[], string[]] = [[], []];
  for (const step of steps) {
    const { old, successor } = step;
    const [isOld, isSuccessor] = [isSameObject(old, workload), isSameObject(successor, workload)];
    if (!(isOld || isSuccessor) || (await judgeStep(step, source, policy)) !== "held") continue;
    const message = `${old.name} is held by rollguard: it keeps its ${plural(servingPods(old), "ready pod")} while its successor ${successor.name} has none.`;
    if (isOld)
      notes.push(`${message} See: rollguard why ${successor.kind.toLowerCase()}/${successor.name} -n ${old.namespace}`);
    else causes.push({ cause: "held", message, details: NONE, waysOut: await waysPast(step, rollout) });
  }
  return { causes, notes };
}

async function waysPast({ old, successor }: Step, rollout: RolloutState): Promise<WayOut[]> {
  const abandon = successor.owner === undefined ? [toWayOut(`Give up ${successor.name}: ${giveUp(successor)}`)] : NONE;
  return [...abandon, ...(await override(old, rollout))];
}

/** The command is for whoever may use it. Where it is not known who asks, the way out says who may. */
async function override(target: Workload, { policy, source }: RolloutState): Promise<readonly WayOut[]> {
  if (!policy.allowOverrides) return NONE;
  const user = policy.mayLoosen(ANYBODY) ? ANYBODY : await source.user();
  const [now, mayLoosen] = [Date.now(), user === undefined || policy.mayLoosen(user)];
  const hint = overrideHint(
    { ...target, exists: true },
    [unreadySuccessor.id],
    overrideOn(target, now),
    now,
    mayLoosen,
  );
  const { text, command } = toWayOut(hint);
  const who = user === undefined ? "Only those listed under `loosen` in rollguard's config may make one. " : "";
  return [{ text: `An override stops the old pods before a new one is ready. ${who}${text}`, command }];
}

/** A pause, a partition or OnDelete, where pods are left at an older template. */
export function specHolds({ workload, pods, wanted, updated, sets, current }: RolloutState): readonly Cause[] {
  const { name, paused, strategy } = workload;
  const behind = Math.max(wanted - updated, 0);
  if (behind === 0 && sets.every((set) => set === current || set.replicas === 0)) return NONE;
  if (paused) {
    const waysOut = [{ text: "Resume it", command: commandOn(workload, "rollout resume") }];
    return [{ cause: "paused", message: `${name} is paused, so its rollout does not go on.`, details: NONE, waysOut }];
  }
  // A pod that does not exist yet is not at an older template.
  const outdated = Math.min(behind, (pods?.length ?? wanted) - updated);
  if (outdated <= 0) return NONE;
  if (strategy.type === "OnDelete") {
    const message = `${name} updates OnDelete: ${plural(outdated, "pod")} will keep the old template until deleted.`;
    const waysOut = [
      editOf(workload, "Let its controller replace them", { updateStrategy: { type: "RollingUpdate" } }),
    ];
    return [{ cause: "on-delete", message, details: NONE, waysOut: workload.owner === undefined ? waysOut : NONE }];
  }
  if (strategy.partition === 0 || outdated > strategy.partition) return NONE;
  const update = editOf(workload, "Update them too", { updateStrategy: { rollingUpdate: { partition: 0 } } });
  const message = `Its partition of ${strategy.partition} keeps ${plural(outdated, "pod")} at the old template.`;
  return [{ cause: "partition", message, details: NONE, waysOut: [update] }];
}

export function stuckScaling({ workload, sets }: RolloutState): readonly Cause[] {
  const set = setStuckScaling(workload, sets);
  if (set === undefined) return NONE;
  const message = `The Deployment controller rolls out no change to ${workload.name}, since it takes an old scale for unfinished.`;
  const details = [`That scale was to just the size of ${set.name}, whose annotation ${DESIRED_REPLICAS} it missed.`];
  const command = commandOn(set, "annotate", "--overwrite", `${DESIRED_REPLICAS}=${workload.replicas}`);
  return [{ cause: "stuck-scaling", message, details, waysOut: [{ text: "Correct the annotation", command }] }];
}
