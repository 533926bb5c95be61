/**
 * Decides what a finding leads to. A harm that is certain is denied, unless an exception says otherwise. Of the
 * exceptions that apply, the first that does not deny is the finding's reason. docs/rules.md has the same table.
 */

import { type Change, isWorkloadChange, metaOf, namespaceOf } from "../change/change.js";
import { STRICT_KEY } from "../kube/meta.js";
import type { Context, Finding, Rule } from "../rules/rule.js";
import { isRollback } from "../rules/shared/stops-first.js";
import { isStrict } from "../rules/shared/strict.js";
import { hasMark } from "../senders/marks.js";
import { isAutomatic, senderOf } from "../senders/recognise.js";
import { extended } from "../util/json.js";
import { isHalfAnApply, stopsHalfway } from "./half-apply.js";
import { holdsRoom, howToGiveUpRoom } from "./holds-room.js";
import { cannotWait, isAppliedLater, isByOperator, isLiftableInDryRun } from "./lifting-writes.js";
import type { Situation } from "./situation.js";

/** What is known of a denial only once its reads have been confirmed. */
export interface Standing {
  readonly isOverridden: boolean;
  /** It is an eviction that has been refused for ten minutes. */
  readonly hasWaited: boolean;
  readonly isUnconfirmed: boolean;
  readonly isEnforcing: boolean;
}

type Outcome = "allow" | "warn" | "deny" | "deny an outage";

interface Exception {
  readonly id: string;
  readonly byDefault: Outcome;
  readonly underStrict: Outcome;
  /** For a test that needs only the request. No rule is run where it holds. */
  readonly spares?: (rule: Rule, request: Pick<Context, "actor">) => boolean;
  readonly applies?: (situation: Situation) => boolean | undefined;
  readonly softens?: (standing: Standing) => boolean;
  /** Stands in for the finding's fix where this exception makes it a warning. */
  readonly advice?: (situation: Situation) => string | undefined;
  /** Comes before the finding's fix where `strict` denies all the same. */
  readonly step?: (situation: Situation) => string | undefined;
}

const ALLOW = { byDefault: "allow", underStrict: "allow" } as const;
const WARN = { byDefault: "warn", underStrict: "warn" } as const;
const WARN_UNLESS_STRICT = { byDefault: "warn", underStrict: "deny" } as const;

const TABLE = [
  { id: "automatic", ...ALLOW, spares: (rule, { actor }) => isAutomatic(actor) && !rule.judgesAutomatic },
  { id: "hook", ...ALLOW, applies: isHookDelete },
  {
    id: "teardown",
    byDefault: "allow",
    underStrict: "deny",
    applies: ({ finding: { intent }, context }) =>
      intent === "routine" || (intent === "teardown" && context.actor === "person"),
  },
  {
    id: "restore",
    ...WARN,
    applies: ({ change, sender }) => change.operation === "CREATE" && sender?.role === "restore",
  },
  { id: "operator", ...WARN, applies: isByOperator },
  {
    id: "applied-later",
    byDefault: "warn",
    underStrict: "deny an outage",
    applies: isAppliedLater,
    advice: ({ sender, finding }) =>
      `Nothing is needed if ${sender?.name} applies what is lacking next. Otherwise: ${finding.fix}`,
  },
  { id: "harmless", ...WARN, applies: ({ finding }) => finding.harm === "none" },
  { id: "uncertain", ...WARN, applies: ({ finding }) => !finding.isCertain },
  { id: "old-fault", ...WARN, applies: ({ finding }) => finding.templateFault === "old" },
  {
    id: "restart",
    ...WARN,
    applies: ({ finding, sender }) => finding.templateFault === "set-off" && sender?.role === "restart",
  },
  {
    id: "rollback",
    ...WARN,
    applies: ({ finding, change, context }) =>
      finding.templateFault !== undefined && isWorkloadChange(change) && isRollback(change, context),
  },
  {
    id: "queued",
    ...WARN,
    applies: ({ finding, change }) =>
      finding.lacksRoom && isWorkloadChange(change) && change.after !== undefined && hasMark(change.after, "queueMark"),
  },
  { id: "half-an-apply", ...WARN, applies: isHalfAnApply },
  { id: "stops-halfway", ...WARN, applies: stopsHalfway },
  { id: "cannot-wait", ...WARN_UNLESS_STRICT, applies: cannotWait, advice: howToDeleteLater },
  { id: "holds-room", ...WARN_UNLESS_STRICT, applies: holdsRoom, step: howToGiveUpRoom },
  { id: "drain", ...WARN, applies: ({ finding }) => finding.intent === "drain" },
  { id: "may-be-parking", ...WARN_UNLESS_STRICT, applies: ({ finding }) => finding.intent === "parking" },
  { id: "may-be-intended", ...WARN_UNLESS_STRICT, applies: ({ finding }) => finding.intent !== undefined },
  { id: "configured", ...WARN, applies: isConfiguredToWarn },
  { id: "dry-run", ...WARN, applies: isLiftableInDryRun },
  { id: "override", ...WARN, softens: ({ isOverridden }) => isOverridden },
  { id: "long-drain", ...WARN, softens: ({ hasWaited }) => hasWaited },
  { id: "stale", ...WARN, softens: ({ isUnconfirmed }) => isUnconfirmed },
  { id: "mode", ...WARN, softens: ({ isEnforcing }) => !isEnforcing },
] as const satisfies readonly Exception[];

export type Reason = (typeof TABLE)[number]["id"];

export const EXCEPTIONS: readonly (Exception & { readonly id: Reason })[] = TABLE;

export interface Decision extends Finding {
  readonly action: "deny" | "warn";
  /** Undefined for a denial to which no exception applies. */
  readonly reason: Reason | undefined;
}

export function isSpared(rule: Rule, request: Pick<Context, "actor">): boolean {
  return EXCEPTIONS.some(({ spares }) => spares?.(rule, request));
}

/** Undefined for a finding that passes in silence. */
export function decide(finding: Finding, given: Omit<Situation, "finding" | "sender">): Decision | undefined {
  const { rule, change, context } = given;
  const sender = change.operation === "SCAN" ? undefined : senderOf(change, metaOf(change));
  const situation = extended(given, { finding, sender });
  // Whatever excuses a sender is something that a tenant can claim, so nothing of the kind lifts the guard itself.
  if (rule.deniesInEveryMode) {
    const reason = !finding.isCertain ? "uncertain" : isConfiguredToWarn(situation) ? "configured" : undefined;
    return { ...finding, action: reason === undefined ? "deny" : "warn", reason };
  }

  let reason: Reason | undefined;
  const steps = [howToDeleteLater(situation)];
  for (const exception of EXCEPTIONS) {
    if (!exception.applies?.(situation)) continue;
    const isStrictly = exception.byDefault !== exception.underStrict && isGuardedStrictly(finding, change, context);
    const outcome = isStrictly ? strictOutcome(exception, situation) : exception.byDefault;
    if (outcome === "allow") return undefined;
    if (outcome === "warn")
      return extended(finding, {
        fix: exception.advice?.(situation) ?? finding.fix,
        action: "warn",
        reason: exception.id,
      });
    reason ??= exception.id;
    steps.push(exception.step?.(situation));
  }
  // A fix may end in a command, so nothing follows it.
  return extended(finding, { fix: [...steps, finding.fix].filter(Boolean).join(" "), action: "deny", reason });
}

/** It means waiting for the new pods, which is no use where they lack the room of the old ones. */
function howToDeleteLater({ finding, change, sender }: Situation): string | undefined {
  return change.operation === "DELETE" && !finding.lacksRoom ? sender?.howToDeleteLater : undefined;
}

/** The exception that makes a confirmed denial a warning after all. */
export function softeningOf(standing: Standing): Reason | undefined {
  return EXCEPTIONS.find(({ softens }) => softens?.(standing))?.id;
}

function isConfiguredToWarn({ finding, rule, change, policy }: Situation): boolean {
  return policy.actionOf(rule, namespaceOf(change, finding.workload)) !== "deny";
}

/** A tool deletes a hook only to create it again, on every release. Anything but these takes an app down meanwhile. */
function isHookDelete({ change }: Situation): boolean {
  const isReplaceable = change.kind === "ConfigMap" || change.kind === "Secret" || change.kind === "ServiceAccount";
  return isReplaceable && change.before !== undefined && hasMark(change.before, "hookMark");
}

/** As the app is that the write takes down, unless the object that is written says otherwise. */
function isGuardedStrictly({ workload }: Finding, change: Change, context: Context): boolean {
  const own = metaOf(change);
  const saysSo = change.after !== undefined && own?.annotations[STRICT_KEY] !== undefined;
  const subject = saysSo ? own : (workload ?? own);
  return subject !== undefined && isStrict(subject, context);
}

/** Anybody can send any field manager, so under `strict` one that is not borne out softens no real write. */
function strictOutcome({ underStrict }: Exception, { finding, change, sender }: Situation): Outcome {
  if (underStrict !== "deny an outage") return underStrict;
  const isBorneOut = change.dryRun || senderOf({ user: change.user }, metaOf(change)) === sender;
  return finding.harm === "outage" || !isBorneOut ? "deny" : "warn";
}
