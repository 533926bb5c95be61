import type { User } from "../change/change.js";
import { type ApiClient, hasStatus, ignoreStatus } from "../cluster/api-client.js";
import { getObject, LiveReader } from "../cluster/live-read.js";
import { type Params, pathOf, withParams } from "../cluster/paths.js";
import { survey } from "../cluster/survey.js";
import type { CustomKind } from "../kinds/custom-kinds.js";
import { KINDS, type Kind, publicNameOf, type RecordOf, toRecord } from "../kinds/index.js";
import type { Node } from "../kinds/node.js";
import type { Meta, Named } from "../kube/meta.js";
import { toMeta } from "../kube/meta.js";
import { formatSelector, type Labels } from "../kube/selector.js";
import type { Query } from "../store/cluster-view.js";
import { State } from "../store/state.js";
import { InputError } from "../util/input-error.js";
import { asObject, asString, asStrings, type JsonObject, mapObjects, NONE, NOTHING } from "../util/json.js";
import { listOf, messageOf } from "../util/text.js";
import {
  checksDeployments,
  findWebhooks,
  type Installed,
  readWouldDenyRecord,
  selectsNamespace,
  type Webhook,
} from "./installation.js";
import { oldestEventFirst, pluralOf, type Source } from "./source.js";

/** Listing thousands of nodes takes seconds. */
const MOST_NODES = 500;
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io";

/** A cluster, read with whatever rights the account has. It changes nothing. */
export class LiveSource implements Source {
  readonly state = new State();
  readonly isLive = true;
  readonly #client: ApiClient;
  readonly #reader: LiveReader;
  readonly #loaded = new Set<Kind>();
  readonly #forbidden = new Set<string>();
  /** As KIND/NAMESPACE, with no namespace for the whole cluster. */
  readonly #listed = new Set<string>();
  #isSampled = false;
  #webhooks: Promise<Webhook[] | undefined> | undefined;

  constructor(client: ApiClient) {
    this.#client = client;
    const { cluster } = this.state;
    this.#reader = new LiveReader(client, cluster, { mayLag: true });
    const readLoaded = cluster.read.bind(cluster);
    cluster.read = (query, signal) => (this.#loaded.has(query.kind) ? readLoaded(query) : this.#read(query, signal));
  }

  async load(kinds: readonly Kind[], namespace?: string, customKinds: readonly CustomKind[] = NONE): Promise<void> {
    const { state } = this;
    const keyOf = (kind: Kind): string =>
      `${kind}/${KINDS[kind].namespaced || kind === "Namespace" ? (namespace ?? "") : ""}`;
    const wanted = kinds.filter((kind) => !this.#listed.has(`${kind}/`) && !this.#listed.has(keyOf(kind)));
    if (wanted.length === 0) return;
    const listed = wanted.filter((kind) => kind !== "Namespace" || namespace === undefined);
    const scope = { kinds: listed, customKinds, namespaces: namespace ? [namespace] : NONE, isLocal: !!namespace };
    const { read, forbidden } = await survey(this.#client, scope, (object) => state.add(object));
    state.noteCoverage(read, forbidden);
    for (const kind of listed) {
      this.#loaded.add(kind);
      // The API server forbids a list before it finds that the CRD is absent, as most are.
      if (forbidden.includes(publicNameOf(kind)) && !KINDS[kind].optionalCrd) this.#forbidden.add(pluralOf(kind));
    }
    for (const kind of state.forbiddenCustomKinds) this.#forbidden.add(kind);
    if (namespace !== undefined && wanted.includes("Namespace")) await this.#loadNamespace(namespace);
    for (const kind of wanted) this.#listed.add(keyOf(kind));
  }

  async sampleNodes(labels: Labels, names: readonly string[]): Promise<readonly Node[] | undefined> {
    const params = { labelSelector: formatSelector({ labels, expressions: NONE }), limit: `${MOST_NODES}` };
    const path = withParams(pathOf("Node"), params);
    const page = await this.#client.request("GET", path).catch(this.#noteRefusal(pluralOf("Node")));
    if (page === undefined) return undefined;
    const nodes = mapObjects(page.items, (item) => toRecord("Node", item));
    // The other nodes show what the selector gets wrong.
    if (nodes.length === 0 && params.labelSelector !== "") return this.sampleNodes(NOTHING, names);
    if (asString(asObject(page.metadata).continue) === undefined) {
      for (const node of nodes) this.state.cluster.set("Node", node);
      this.state.cluster.markKnown("Node");
      return nodes;
    }
    this.#isSampled = true;
    const others = names.filter((name) => !nodes.some((node) => node.name === name));
    const named = await Promise.all(others.map((name) => this.#read({ kind: "Node", namespace: "", name })));
    return nodes.concat(...named.map((records) => records ?? NONE));
  }

  eventsOf({ namespace, uid }: Pick<Meta, "namespace" | "uid">): Promise<JsonObject[]> {
    return this.#events(namespace, { fieldSelector: `involvedObject.uid=${uid}` });
  }

  eventsLabelled(key: string, namespace: string | undefined): Promise<JsonObject[]> {
    return this.#events(namespace, { labelSelector: key });
  }

  async secretsLabelled(labelSelector: string, namespace: string): Promise<readonly Meta[]> {
    const path = withParams(pathOf("Secret", namespace), { labelSelector });
    const list = await this.#client.request("GET", path, { accept: METADATA_LIST }).catch(ignoreStatus(400, 403, 404));
    return mapObjects(list?.items, toMeta);
  }

  objectOf(kind: Kind, { namespace, name }: Named): Promise<JsonObject | undefined> {
    return getObject(this.#client, kind, namespace, name).catch(this.#noteRefusal(pluralOf(kind)));
  }

  async guards(namespace: string): Promise<boolean> {
    this.#webhooks ??= findWebhooks(this.#client).catch(this.#noteRefusal(undefined));
    const webhooks = await this.#webhooks;
    const labels = this.state.cluster.get("Namespace", "", namespace)?.labels;
    return (
      webhooks?.some(
        (webhook) => checksDeployments(webhook) && (labels === undefined || selectsNamespace(webhook, labels)),
      ) ?? true
    );
  }

  async user(): Promise<User | undefined> {
    const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
    const review = await this.#client
      .request("POST", `/apis/${body.apiVersion}/selfsubjectreviews`, { body })
      .catch(ignoreStatus(403, 404));
    const { username, groups } = asObject(asObject(review?.status).userInfo);
    return typeof username === "string" ? { name: username, groups: asStrings(groups) } : undefined;
  }

  wouldDenyRecord(): Promise<Installed> {
    return readWouldDenyRecord(this.#client);
  }

  unseen(matters = (_what: string) => true): string[] {
    const names = [...this.#forbidden].filter(matters);
    return [
      ...(names.length > 0 ? [`${listOf(names, names.length)}, which this account may not read`] : NONE),
      ...(this.#isSampled && matters(pluralOf("Node"))
        ? [`nodes past the first ${MOST_NODES}, which \`rollguard audit --cluster\` checks`]
        : NONE),
    ];
  }

  async #events(namespace: string | undefined, params: Params): Promise<JsonObject[]> {
    const events: JsonObject[] = [];
    const path = namespace ? `${pathOf("Namespace", "", namespace)}/events` : "/api/v1/events";
    await this.#client.list(path, params, (event) => events.push(event)).catch(this.#noteRefusal("events"));
    return oldestEventFirst(events);
  }

  async #loadNamespace(name: string): Promise<void> {
    const records = await this.#read({ kind: "Namespace", namespace: "", name });
    if (records?.length === 0) throw new InputError(`there is no namespace ${name}`);
    for (const record of records ?? NONE) this.state.cluster.set("Namespace", record);
  }

  async #read<K extends Kind>(
    query: Query<K>,
    signal = new AbortController().signal,
  ): Promise<readonly RecordOf<K>[] | undefined> {
    const isWide = KINDS[query.kind].namespaced && query.namespace === "";
    const what = `${pluralOf(query.kind)}${isWide ? " of other namespaces" : ""}`;
    const records = await this.#reader.read(query, signal).catch(this.#noteRefusal(what));
    if (records === undefined) this.#forbidden.add(what);
    return records;
  }

  /** For `catch`. Any other fault ends the command. */
  #noteRefusal(what: string | undefined): (error: unknown) => undefined {
    return (error) => {
      if (!hasStatus(error, 403)) {
        throw new InputError(`cannot read the cluster at ${this.#client.server}: ${messageOf(error)}`);
      }
      if (what !== undefined) this.#forbidden.add(what);
    };
  }
}
