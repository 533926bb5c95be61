/** Where `status` and `why` get their objects: a cluster, of which they read little, or state files. */
import type { User } from "../change/change.js";
import { loadStateFiles } from "../files/state-file.js";
import type { CustomKind } from "../kinds/custom-kinds.js";
import { KINDS, type Kind, kindOf, ROUTE_KINDS } from "../kinds/index.js";
import type { Node } from "../kinds/node.js";
import { type Meta, type Named, toMeta } from "../kube/meta.js";
import type { Labels } from "../kube/selector.js";
import type { State } from "../store/state.js";
import { compare } from "../util/compare.js";
import { asObject, type JsonObject } from "../util/json.js";
import { listOf } from "../util/text.js";
import type { Installed } from "./installation.js";

export interface Source {
  readonly state: State;
  readonly isLive: boolean;
  /** Brings these kinds into the state. With a namespace, it reads that Namespace, and no other's objects. */
  load(kinds: readonly Kind[], namespace?: string, customKinds?: readonly CustomKind[]): Promise<void>;
  /**
   * Nodes that have these labels, and those of these names. The state gets them only if none was left out, since rules
   * take its nodes for all that there are. Undefined where they cannot be read.
   */
  sampleNodes(labels: Labels, names: readonly string[]): Promise<readonly Node[] | undefined>;
  /** The Events of one object, oldest first. */
  eventsOf(object: Pick<Meta, "namespace" | "uid">): Promise<readonly JsonObject[]>;
  /** The Events that have this label, in one namespace or in all. */
  eventsLabelled(key: string, namespace: string | undefined): Promise<readonly JsonObject[]>;
  /** The metadata of the Secrets that a selector matches, where it may be read. Their values are never asked for. */
  secretsLabelled(selector: string, namespace: string): Promise<readonly Meta[]>;
  /** An object whole. It can hold secrets, so only `why` reads one, and quotes only its messages. */
  objectOf(kind: Kind, object: Named): Promise<JsonObject | undefined>;
  /** False where it is known that no webhook of rollguard is sent this namespace's changes. */
  guards(namespace: string): Promise<boolean>;
  /** Who asks, where the API server says. */
  user(): Promise<User | undefined>;
  wouldDenyRecord(): Promise<Installed>;
  /** What was asked for and could not be read, in phrases that complete "Not seen: ". `matters` picks by resource. */
  unseen(matters?: (what: string) => boolean): string[];
}

export function oldestEventFirst(events: readonly JsonObject[]): JsonObject[] {
  const timeOf = ({ lastTimestamp, eventTime }: JsonObject): string => String(lastTimestamp ?? eventTime);
  return events.toSorted((a, b) => compare(timeOf(a), timeOf(b)));
}

export function pluralOf(kind: Kind): string {
  return KINDS[kind].objectName ?? KINDS[kind].resource;
}

export async function fileSource(paths: readonly string[]): Promise<Source> {
  const [objects, events] = [new Map<string, JsonObject>(), [] as JsonObject[]];
  const keyOf = (kind: Kind | undefined, { namespace, name }: Named): string =>
    `${kind}/${namespace || "default"}/${name}`;
  const state = await loadStateFiles(paths, undefined, (object, isInSnapshot) => {
    const kind = kindOf(object);
    if (object.kind === "Event") events.push(object);
    // A snapshot's templates are pruned, and an old one's messages may hold a secret that was committed unawares.
    else if (!isInSnapshot || ROUTE_KINDS.some((each) => each === kind))
      objects.set(keyOf(kind, toMeta(object)), object);
  });
  const lacking = new Set<string>();
  const { cluster } = state;
  const read = cluster.read.bind(cluster);
  cluster.read = async (query, signal) => {
    const records = await read(query, signal);
    if (records === undefined) lacking.add(pluralOf(query.kind));
    return records;
  };
  return {
    state,
    isLive: false,
    async load(kinds) {
      for (const kind of kinds) if (!cluster.knows(kind) && !KINDS[kind].optionalCrd) lacking.add(pluralOf(kind));
    },
    async sampleNodes() {
      if (cluster.knows("Node")) return cluster.list("Node");
      lacking.add(pluralOf("Node"));
      return undefined;
    },
    async eventsOf({ uid }) {
      if (events.length === 0) lacking.add("events");
      return oldestEventFirst(events.filter(({ involvedObject }) => asObject(involvedObject).uid === uid));
    },
    eventsLabelled: async (key) => oldestEventFirst(events.filter((event) => key in toMeta(event).labels)),
    secretsLabelled: async () => [],
    objectOf: async (kind, object) => objects.get(keyOf(kind, object)),
    guards: async () => true,
    user: async () => undefined,
    wouldDenyRecord: async () => ({ unread: "state files do not hold it" }),
    unseen(matters = () => true) {
      const names = [...lacking].filter(matters);
      return names.length === 0 ? [] : [`${listOf(names, names.length)}, which the state files lack`];
    },
  };
}
