/**
 * Remembers for ten minutes whose next release was refused, and to whom. A script's next write comes within
 * milliseconds, perhaps to another replica, so the replicas share the record and write it before they answer.
 */

import { hash } from "node:crypto";
import type { RefusedSuccessor } from "../change/change.js";
import type { Meta } from "../kube/meta.js";
import { FAMILY_KINDS } from "../releases/family-index.js";
import { groupBy } from "../util/group-by.js";
import { asObject, asString, type JsonObject } from "../util/json.js";

/** Where replicas meet: text under keys, as in a ConfigMap's `data`. Both calls give all that it then holds. */
export interface SharedData {
  read(signal: AbortSignal): Promise<JsonObject>;
  /** A null removes its key. */
  merge(changes: Record<string, string | null>, signal: AbortSignal): Promise<JsonObject>;
}

const KEPT_MS = 10 * 60_000;
/** A retry loop must not write the record each time. */
const REFRESH_AFTER_MS = 10_000;
const MOST_ENTRIES = 1000;
const MOST_PER_NAMESPACE = 50;
/** Past this, a replica goes by what it knows itself. */
const TIMEOUT_MS = 400;

/** One with only a time says that a successor was admitted then, which outdates what other replicas know. */
type Entry = RefusedSuccessor | { readonly at: number; readonly name?: undefined };

export class RefusalRecord {
  readonly #shared: SharedData | undefined;
  readonly #onError: (error: unknown) => void;
  /** By NAMESPACE.DIGEST, where the digest is of the user and the serving release. */
  readonly #entries = new Map<string, Entry>();

  constructor(shared?: SharedData, onError: (error: unknown) => void = () => {}) {
    this.#shared = shared;
    this.#onError = onError;
  }

  async remember(user: string, serving: Meta, successor: RefusedSuccessor): Promise<void> {
    const key = keyOf(user, serving);
    const known = this.#entries.get(key);
    if (known?.name !== successor.name || successor.at - known.at >= REFRESH_AFTER_MS)
      await this.#write(key, successor);
  }

  async forget(user: string, serving: Meta, now: number): Promise<void> {
    if ((await this.recall(user, serving, now)) !== undefined) await this.#write(keyOf(user, serving), { at: now });
  }

  async recall(user: string, serving: Meta, now: number): Promise<RefusedSuccessor | undefined> {
    await this.#exchange((shared, signal) => shared.read(signal));
    const entry = this.#entries.get(keyOf(user, serving));
    this.#prune(now);
    return entry?.name !== undefined && now - entry.at < KEPT_MS ? entry : undefined;
  }

  async #write(key: string, entry: Entry): Promise<void> {
    this.#entries.set(key, entry);
    const removed = Object.fromEntries(this.#prune(entry.at).map((each) => [each, null]));
    await this.#exchange((shared, signal) => shared.merge({ ...removed, [key]: JSON.stringify(entry) }, signal));
  }

  async #exchange(call: (shared: SharedData, signal: AbortSignal) => Promise<JsonObject>): Promise<void> {
    if (this.#shared === undefined) return;
    const data = await call(this.#shared, AbortSignal.timeout(TIMEOUT_MS)).catch((error) => this.#onError(error));
    for (const [key, text] of Object.entries(data ?? {})) {
      const entry = toEntry(text);
      if (entry.at >= (this.#entries.get(key)?.at ?? 0)) this.#entries.set(key, entry);
    }
  }

  /** Gives the keys that it drops. Namespaces take turns, newest first, so whoever floods the record loses their own. */
  #prune(now: number): string[] {
    const fresh = [...this.#entries].filter(([, { at }]) => now - at < KEPT_MS).sort(([, a], [, b]) => b.at - a.at);
    const ranked = [...groupBy(fresh, ([key]) => key.split(".")[0]).values()]
      .flatMap((own) => own.slice(0, MOST_PER_NAMESPACE).map(([key], turn) => ({ key, turn })))
      .sort((a, b) => a.turn - b.turn);
    const kept = new Set(ranked.slice(0, MOST_ENTRIES).map(({ key }) => key));
    const dropped = [...this.#entries.keys()].filter((key) => !kept.has(key));
    for (const key of dropped) this.#entries.delete(key);
    return dropped;
  }
}

function keyOf(user: string, { namespace, name, uid }: Meta): string {
  return `${namespace}.${hash("sha256", JSON.stringify([user, name, uid])).slice(0, 24)}`;
}

/** An entry that cannot be read has expired, so the next write removes it. */
function toEntry(text: unknown): Entry {
  try {
    const written = asObject(JSON.parse(`${text}`));
    const [kind, name] = [FAMILY_KINDS.find((each) => each === written.kind), asString(written.name)];
    const at = typeof written.at === "number" ? written.at : 0;
    return kind === undefined || name === undefined ? { at } : { kind, name, at };
  } catch {
    return { at: 0 };
  }
}
