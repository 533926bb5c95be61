/** Tells who sends a request, and which tool deploys an object. */
import { toAnyMatcher } from "../util/pattern.js";
import { SENDERS } from "./index.js";
import { releaseOf } from "./marks.js";
import type { Marked, Sender } from "./sender.js";

/** Who makes a change, by the account alone. */
export type Actor = "autoscaler" | "control-plane" | "service-account" | "person";

/** A tool that keeps an object equal to its source. */
export type SourceTool = Sender & { readonly source: string };

interface Request {
  readonly user: { readonly name: string };
  /** A delete has none. */
  readonly fieldManager?: string | undefined;
  readonly subresource?: string | undefined;
}

function finderBy(field: "accounts" | "fieldManagers"): (name: string | undefined) => Sender | undefined {
  const matchers = SENDERS.flatMap((sender) => (sender[field] ? { sender, matches: toAnyMatcher(sender[field]) } : []));
  return (name = "") => matchers.find(({ matches }) => matches(name))?.sender;
}

export const senderOfAccount = finderBy("accounts");
const senderOfFieldManager = finderBy("fieldManagers");

export function accountsOf(role: Sender["role"]): string[] {
  return SENDERS.flatMap((sender) => (sender.role === role && sender.accounts) || []);
}

/** An autoscaler or a built-in controller: nobody reads what it is told, and it carries out what others declared. */
export function isAutomatic(actor: Actor): boolean {
  return actor === "autoscaler" || actor === "control-plane";
}

/** By its account, else its field manager, else the marks on the object. No deploy tool writes to `/scale`. */
export function senderOf({ user, fieldManager, subresource }: Request, object: Marked | undefined): Sender | undefined {
  const named = senderOfAccount(user.name) ?? senderOfFieldManager(fieldManager);
  return named ?? (object === undefined || subresource ? undefined : deployToolOf(object));
}

/** The tool that deploys an object, by its marks. A first install shows only in the request's field manager. */
export function deployToolOf(object: Marked, fieldManager?: string): SourceTool | undefined {
  const sender =
    SENDERS.find((each) => each.source !== undefined && releaseOf(object, each) !== undefined) ??
    senderOfFieldManager(fieldManager);
  return sender?.source === undefined ? undefined : (sender as SourceTool);
}
