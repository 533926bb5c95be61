/** What one namespace shows: what serves, what has shipped, and whether anything still moves. It shares no code with rollguard. */
import { isDeepStrictEqual } from "node:util";
import type { V1ServiceSpec } from "@kubernetes/client-node";
import {
  conditionOf,
  isReady,
  type Labels,
  type Manifest,
  type Pod,
  type Sandbox,
  tagOf,
  until,
  type Workload,
} from "../../harness/index.js";
import { waitingReason } from "../../harness/prerequisites.js";
import { BUCKET, backendOf, ROUTE_VERSIONS } from "../custom-kinds.js";
import { isUnschedulable, type Mirror, QUIET_MS } from "../mirror.js";
import { idOf, isWorkload, WORKLOAD_KINDS } from "./app.js";

/** What the mirror must copy beside its own kinds. */
export const VIEWED_KINDS = {
  StatefulSet: "apps/v1",
  Service: "v1",
  ConfigMap: "v1",
  ServiceAccount: "v1",
  [BUCKET.kind]: BUCKET.apiVersion,
  ...ROUTE_VERSIONS,
};

/** Whether a request gets an answer, for each Service and route that exists. */
export type Fronts = Record<string, boolean>;

const REST_TIMEOUT_MS = 60_000;

/** Whether `live` is what was written, but for the fields that the API server adds. It adds none to these maps. */
function holds(live: unknown, written: unknown, field = ""): boolean {
  if (typeof written !== "object" || ["selector", "labels", "data"].includes(field))
    return isDeepStrictEqual(live, written);
  if (typeof live !== "object" || live === null) return false;
  if (Array.isArray(written) && written.length !== (live as unknown[]).length) return false;
  return Object.entries(written ?? {}).every(([key, value]) =>
    holds((live as Record<string, unknown>)[key], value, key),
  );
}

function selects(selector: Labels, { metadata }: Pod): boolean {
  return Object.entries(selector).every(([key, value]) => metadata.labels?.[key] === value);
}

function isOwnedBy({ metadata }: Manifest, owner: Manifest): boolean {
  return metadata.ownerReferences?.[0]?.uid === owner.metadata.uid;
}

export class View {
  constructor(
    private readonly ns: Sandbox,
    private readonly mirror: Mirror,
  ) {}

  list<T extends Manifest>(...kinds: string[]): T[] {
    return kinds.flatMap((kind) => this.mirror.list<T>(kind, this.ns.name));
  }

  live<T extends Manifest>(object: T): T | undefined {
    return this.list<T>(object.kind).find((each) => idOf(each) === idOf(object));
  }

  /** Two more entries stand for any Service and any route, since a release may replace one by another of a new name. */
  fronts(): Fronts {
    const services = this.list("Service").map(
      (service) => [idOf(service), this.answers(service.metadata.name)] as const,
    );
    const routes = this.list(...Object.keys(ROUTE_VERSIONS)).map((route) => {
      const { name, port } = backendOf(route.spec);
      return [idOf(route), this.answers(name, port)] as const;
    });
    const any = (id: string, fronts: typeof routes) =>
      fronts.length === 0 ? [] : [[id, fronts.some(([, isLit]) => isLit)] as const];
    return Object.fromEntries([...services, ...routes, ...any("any Service", services), ...any("any route", routes)]);
  }

  isStored(object: Manifest): boolean {
    const live = this.live(object);
    return (
      !!live && !live.metadata.deletionTimestamp && ["spec", "data"].every((key) => holds(live[key], object[key], key))
    );
  }

  /** Whether every object is stored as written, and every workload has just its pods of that template, all ready. */
  runs(objects: Manifest[]): boolean {
    const isRolledOut = (object: Manifest): boolean => {
      const live = this.live(object as Workload) as Workload;
      const pods = this.podsOf(live);
      const { replicas, updatedReplicas, readyReplicas } = live.status ?? {};
      const counts = [pods.length, pods.filter(isReady).length, replicas, updatedReplicas, readyReplicas];
      return this.isObserved(live) && counts.every((count) => count === live.spec.replicas);
    };
    return objects.every((each) => this.isStored(each) && (!isWorkload(each) || isRolledOut(each)));
  }

  /** Whether none of the objects is left, nor a pod that has lost its owner. */
  lacks(objects: Manifest[]): boolean {
    return objects.every((each) => this.live(each) === undefined) && !this.hasOrphans();
  }

  /** Resolves once no controller and no kubelet has anything left to do, or sooner if `isDone`. */
  async settle(isDone: () => boolean = () => false): Promise<void> {
    const began = Date.now();
    const isStill = (): boolean =>
      Math.min(this.mirror.quietMs(this.ns.name), Date.now() - began) > QUIET_MS && this.isCounted();
    const isAtRest = async (): Promise<boolean> => isStill() && (await this.isConfirmed()) && isStill();
    await until(`${this.ns.name} to come to rest`, () => isDone() || isAtRest(), REST_TIMEOUT_MS).catch((error) => {
      throw new Error(`${error.message}: ${this.describe()}`);
    });
  }

  /** For the report of a failure. */
  describe(): string {
    const fronts = Object.entries(this.fronts()).filter(([id]) => id.includes("/"));
    const pods = this.list<Pod>("Pod").map((pod) => {
      const state = isReady(pod) ? "ready" : isUnschedulable(pod) ? "unschedulable" : "unready";
      return `${pod.metadata.name} (${tagOf(pod)}) ${state}`;
    });
    return [...fronts.map(([id, isLit]) => `${id} ${isLit ? "serves" : "dark"}`), ...pods].join(", ");
  }

  /** A pod listens only on the port that it declares. */
  private answers(name: string | undefined, number?: number): boolean {
    const service = this.list("Service").find(({ metadata }) => metadata.name === name);
    const { selector = {}, ports = [] } = (service?.spec ?? {}) as V1ServiceSpec;
    const targets = ports.filter(({ port }) => number === undefined || port === number).map((port) => port.targetPort);
    const listens = ({ spec }: Pod): boolean =>
      !!spec.containers[0]?.ports?.some((port) => targets.includes(port.name) || targets.includes(port.containerPort));
    return this.list<Pod>("Pod").some((pod) => isReady(pod) && selects(selector, pod) && listens(pod));
  }

  private podsOf(workload: Workload): Pod[] {
    const owners = [workload, ...this.list("ReplicaSet").filter((set) => isOwnedBy(set, workload))];
    return this.list<Pod>("Pod").filter((pod) => owners.some((owner) => isOwnedBy(pod, owner)));
  }

  private isObserved({ metadata, status }: Workload): boolean {
    return !metadata.deletionTimestamp && status?.observedGeneration === metadata.generation;
  }

  private hasOrphans(): boolean {
    const owners = this.list("ReplicaSet", ...WORKLOAD_KINDS);
    return this.list("Pod", "ReplicaSet").some((each) => !owners.some((owner) => isOwnedBy(each, owner)));
  }

  /** Whether the controllers have seen the pods as they are, and the kubelet and the scheduler have spoken of each. */
  private isCounted(): boolean {
    const isReported = (pod: Pod): boolean =>
      !pod.metadata.deletionTimestamp && (isUnschedulable(pod) || conditionOf(pod, "Ready") !== undefined);
    const hasItsPods = (set: Workload): boolean =>
      this.isObserved(set) && (set.status?.replicas === set.spec.replicas || !!conditionOf(set, "ReplicaFailure"));
    // A controller that is refused a step or a pod writes no status, so a generation may stay unobserved.
    const isStatusCurrent = (workload: Workload): boolean => {
      const { replicas = 0, readyReplicas = 0 } = workload.status ?? {};
      const pods = this.podsOf(workload);
      const isCurrent =
        this.isObserved(workload) && replicas === pods.length && readyReplicas === pods.filter(isReady).length;
      return isCurrent || this.mirror.quietMs(this.ns.name) > 10 * QUIET_MS;
    };
    return (
      !this.hasOrphans() &&
      this.list<Pod>("Pod").every(isReported) &&
      this.list<Workload>("ReplicaSet").every(hasItsPods) &&
      this.list<Workload>(...WORKLOAD_KINDS).every(
        (each) => !each.metadata.deletionTimestamp && isStatusCurrent(each),
      ) &&
      this.list(BUCKET.kind).every((bucket) => this.list("ConfigMap").some((each) => isOwnedBy(each, bucket)))
    );
  }

  /** Asks the API server whether the mirror is behind, and whether a pod still lacks what it waits for. */
  private async isConfirmed(): Promise<boolean> {
    const versions = (objects: Manifest[]): unknown[] => objects.map(({ metadata }) => metadata.resourceVersion).sort();
    for (const kind of [...WORKLOAD_KINDS, "Service"])
      if (!isDeepStrictEqual(versions(await this.ns.list(kind)), versions(this.list(kind)))) return false;
    const waiting = this.list<Pod>("Pod").filter((pod) => !isReady(pod) && !isUnschedulable(pod));
    for (const pod of waiting.filter((each) => !["crash", "nopull"].includes(tagOf(each))))
      if ((await waitingReason(this.ns.api, pod)) === undefined) return false;
    return true;
  }
}
