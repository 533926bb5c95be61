import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { CACHED_KINDS, KINDS, type Kind, RELEASE_KINDS, type RecordOf } from "../kinds/index.js";
import type { DryRunAnswer, Query, ReadLimits } from "../store/cluster-view.js";
import { RecordStore } from "../store/record-store.js";
import { asArray, asCount, asObject, type JsonObject } from "../util/json.js";
import type { ApiClient } from "./api-client.js";
import { readCached } from "./cached-read.js";
import { LiveReader } from "./live-read.js";
import { listingsOf, pathOf, withParams } from "./paths.js";
import { PodDryRuns } from "./pod-dry-runs.js";
import { PodWatch, type PodWatchOptions } from "./pod-watch.js";
import { Reflector } from "./reflector.js";
import { StoreSink } from "./store-sink.js";

const COUNT_TIMEOUT_MS = 300;
const CATCH_UP_MS = 300;
/** Denials within this time share one count of the nodes. */
const COUNT_VALID_MS = 250;
/** How long after the start a replica waits for the first list of an optional kind, which may fail or hang for ever. */
const OPTIONAL_WAIT_MS = 5000;
/** A read that takes longer may fail, and leave its verdict to the cache. */
const SLOW_READ_MS = 400;
/** However many reads are slow, they start a check of one watch no more often than this. */
const CHECK_PAUSE_MS = 500;
const LEDGER_CHECK_MS = 700;
/** What nearly every finding about a last ready pod rests on. Other kinds are checked once a finding needs them. */
const BEHIND_LAST_PODS: readonly Kind[] = [...RELEASE_KINDS, "DaemonSet", "Pod", "Service", "Namespace", "Node"];

/** The cluster as the API server has it: a watch cache of slim records, the pod ledger, and live reads for the rest. */
export class WatchedCluster extends RecordStore {
  override readonly mayLag = true;
  readonly #client: ApiClient;
  readonly #reader: LiveReader;
  readonly #dryRuns: PodDryRuns;
  readonly #pods: PodWatch;
  readonly #watches: ReadonlyMap<Kind, { readonly sink: StoreSink; readonly reflector: Reflector }>;
  #startedAt = Infinity;
  readonly #stop = new AbortController();
  #nodeCheck: { readonly at: number; readonly hasMissed: Promise<boolean> } | undefined;

  constructor(client: ApiClient, options: PodWatchOptions) {
    super();
    this.#client = client;
    this.#reader = new LiveReader(client, this);
    this.#dryRuns = new PodDryRuns(client);
    this.#pods = new PodWatch(client, this, options);
    this.#watches = new Map(
      CACHED_KINDS.map((kind) => {
        const { optionalCrd, optionalRight } = KINDS[kind];
        const sink = new StoreSink(kind, this, (object) => options.onOversize?.(kind, object));
        const source = { kind, listings: listingsOf(kind), optionalCrd, optionalRight };
        return [kind, { sink, reflector: new Reflector(source, client, sink, options) }];
      }),
    );
    setMaxListeners(0, this.#stop.signal);
  }

  /** True from the first full sync on. Later faults make kinds stale, and never take a replica out of service. */
  get hasSynced(): boolean {
    const waitsForOptional = performance.now() - this.#startedAt < OPTIONAL_WAIT_MS;
    const isAwaited = (kind: Kind): boolean =>
      waitsForOptional || !(KINDS[kind].optionalCrd || KINDS[kind].optionalRight);
    return this.#pods.hasSynced && [...this.#watches].every(([kind, { sink }]) => sink.hasSynced || !isAwaited(kind));
  }

  start(): void {
    this.#startedAt = performance.now();
    void this.#pods.run(this.#stop.signal);
    for (const { reflector } of this.#watches.values()) void reflector.run(this.#stop.signal);
  }

  stop(): void {
    this.#stop.abort();
  }

  override async read<K extends Kind>(
    query: Query<K>,
    signal: AbortSignal,
    limits?: ReadLimits,
  ): Promise<readonly RecordOf<K>[] | undefined> {
    // Once the read has timed out, a busy server would answer the checks too late.
    const slow = setTimeout(() => this.#checkLikelyWatches(), SLOW_READ_MS);
    return this.#reader.read(query, signal, limits).finally(() => clearTimeout(slow));
  }

  readCached<K extends Kind>(query: Query<K>): readonly RecordOf<K>[] | undefined {
    const { kind, namespace, nodeName } = query;
    const oversize = kind === "Pod" ? this.#pods.oversize : this.#watches.get(kind)?.sink.oversize;
    return nodeName === undefined && oversize?.hasAnyIn(namespace) ? undefined : readCached(query, this);
  }

  async isWatchSound(kind: Kind, since: number): Promise<boolean> {
    return this.#reflectorOf(kind)?.isSound(since + SLOW_READ_MS) ?? false;
  }

  #checkLikelyWatches(): void {
    for (const kind of BEHIND_LAST_PODS) void this.#reflectorOf(kind)?.check(performance.now() - CHECK_PAUSE_MS);
  }

  #reflectorOf(kind: Kind): Reflector | undefined {
    return kind === "Pod" ? this.#pods.reflector : this.#watches.get(kind)?.reflector;
  }

  dryRunPod(namespace: string, pod: JsonObject, signal: AbortSignal): Promise<DryRunAnswer> {
    return this.#dryRuns.create(namespace, pod, signal);
  }

  /** No answer in time is no sign that the ledger is wrong, but an event that it still lacks by then is one. */
  async hasMissedPods(): Promise<boolean> {
    const { reflector } = this.#pods;
    if (reflector === undefined) return true;
    const late = sleep(LEDGER_CHECK_MS, undefined, { ref: false }).then(() => reflector.lags);
    return Promise.race([reflector.check().then((result) => result === "behind"), late]);
  }

  /** A watch can be silent for seconds before that shows, and a node that joined meanwhile may hold the pod. */
  hasMissedNodes(): Promise<boolean> {
    const now = performance.now();
    if (this.#nodeCheck === undefined || now - this.#nodeCheck.at > COUNT_VALID_MS) {
      this.#nodeCheck = { at: now, hasMissed: this.#lacksCountedNodes() };
    }
    return this.#nodeCheck.hasMissed;
  }

  /** The server may count a node that leaves the cache a moment later, so each that the cache has held meanwhile is known. */
  async #lacksCountedNodes(): Promise<boolean> {
    const names = new Set<string>();
    const known = (): number => {
      for (const { name } of this.list("Node")) names.add(name);
      return names.size;
    };
    known();
    const count = (await this.#countNodes()) ?? 0;
    // A healthy watch is only a moment behind.
    for (let waited = 0; waited < CATCH_UP_MS && count > known(); waited += 20) await sleep(20);
    return count > known();
  }

  /** Undefined where the server does not say in time, which is no sign that the cache is wrong. */
  #countNodes(): Promise<number | undefined> {
    const signal = AbortSignal.timeout(COUNT_TIMEOUT_MS);
    return this.#client
      .request("GET", withParams(pathOf("Node"), { limit: "1" }), { signal })
      .then(({ items, metadata }) => asArray(items).length + (asCount(asObject(metadata).remainingItemCount) ?? 0))
      .catch(() => undefined);
  }
}
