/** What rules judge: one write to one object, as records. */

import type { WriteOperation } from "../kinds/descriptor.js";
import type { Kind, RecordOf, ReleaseKind } from "../kinds/index.js";
import { KINDS, WORKLOAD_KINDS } from "../kinds/index.js";
import type { ImageFacts } from "../kube/image.js";
import type { Meta, ObjectRef } from "../kube/meta.js";
import type { PodRefusal } from "../kube/pod-refusal.js";
import type { Workload } from "../kube/workload.js";
import type { JsonObject } from "../util/json.js";
import { asArray, asObject, asString, NONE, NOTHING } from "../util/json.js";

export interface User {
  readonly name: string;
  readonly groups: readonly string[];
}

/** The author of a manifest, or nobody in a scan. */
export const ANONYMOUS: User = { name: "", groups: NONE };

/** "SCAN" judges an object as it stands, with no `before`. */
export type Operation = WriteOperation | "SCAN";

/** A custom resource, and a new pod that has no owner, are judged as workloads. */
type WorkloadStandIn = "CustomResource" | "BarePod";
export type ChangeKind = Kind | WorkloadStandIn | "Eviction";
/** An eviction holds nothing of its pod but the name, so its `after` has no other metadata. */
type ChangedRecord<K extends ChangeKind> = K extends Kind
  ? RecordOf<K>
  : K extends "Eviction"
    ? Meta & ObjectRef
    : Workload;

/** The kinds of change whose records are workloads. */
export const TEMPLATE_KINDS = [...WORKLOAD_KINDS, "CustomResource", "BarePod"] as const;
export type TemplateKind = (typeof TEMPLATE_KINDS)[number];

/** Who asks for what. */
export interface Request {
  readonly operation: Operation;
  /** Such as "scale" or "resize". */
  readonly subresource?: string | undefined;
  readonly user: User;
  readonly dryRun?: boolean | undefined;
}

/**
 * The objects themselves, where a write or a manifest gives them; never a ConfigMap or a Secret.
 * They hold environment values: never keep or report one.
 */
interface Objects {
  readonly object?: JsonObject | undefined;
  readonly oldObject?: JsonObject | undefined;
}

interface ChangeOf<K extends ChangeKind> extends Request, Objects {
  readonly kind: K;
  /** Its namespace is empty for a cluster-scoped object. */
  readonly ref: ObjectRef;
  /** The client's name for itself, such as "helm" or "kustomize-controller". */
  readonly fieldManager: string | undefined;
  /** Undefined for a create and a scan. */
  readonly before: ChangedRecord<K> | undefined;
  /** Undefined for a delete. */
  readonly after: ChangedRecord<K> | undefined;
  /** The delete leaves the pods running. */
  readonly orphans: boolean;
  /** The delete asks for no grace period. */
  readonly forced: boolean;
  /** With `preflight`: how the API server refused a dry-run pod of the old and of the new template. */
  readonly podRefusals?: Readonly<Partial<Record<"before" | "after", PodRefusal | undefined>>>;
  /** With `registries`: what they say of the images that the change brings, by their names in the template. */
  readonly images?: ReadonlyMap<string, ImageFacts>;
  /** For a step that takes a release's last pod or its traffic: its successor, if the same user was refused that a moment ago. */
  readonly refusedSuccessor?: RefusedSuccessor | undefined;
}

export interface RefusedSuccessor {
  readonly kind: ReleaseKind | "DaemonSet";
  readonly name: string;
  /** Milliseconds since the epoch. */
  readonly at: number;
}

/** A union over the kinds, so that testing `kind` narrows the records. */
export type Change<K extends ChangeKind = ChangeKind> = K extends ChangeKind ? ChangeOf<K> : never;
export type WorkloadChange = Change<TemplateKind>;

/** A write to `/scale`, which has none of its parent's fields. The engine turns it into a change of the parent. */
export interface ScaleRequest extends Request {
  readonly kind: "Scale";
  readonly ref: ObjectRef & { readonly kind: ReleaseKind };
  readonly resourceVersion: string;
  readonly from: number;
  readonly to: number;
}

/** One write as the API server, or a manifest, presents it. */
export interface Write extends Request {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly object: unknown;
  readonly oldObject?: unknown;
  /** The request's CreateOptions, UpdateOptions or DeleteOptions. */
  readonly options?: unknown;
}

interface Records<K extends ChangeKind> extends Objects {
  readonly before?: ChangedRecord<K> | undefined;
  readonly after?: ChangedRecord<K> | undefined;
}

/** The one constructor of a change. `options` are those of a write. */
export function changeOf<K extends ChangeKind>(
  kind: K,
  { operation, subresource, user, dryRun }: Request,
  { before, after, object, oldObject }: Records<K>,
  options: JsonObject = NOTHING,
): Change<K> {
  const record: (Pick<ObjectRef, "namespace" | "name"> & Partial<ObjectRef>) | undefined = after ?? before;
  if (record === undefined) throw new Error("a change has neither a before nor an after");
  const type = record.kind === undefined ? KINDS[kind as Kind] : (record as ObjectRef);
  const { namespace, name, uid = "" } = record;
  const change: ChangeOf<K> = {
    kind,
    ref: { apiVersion: type.apiVersion, kind: type.kind, namespace, name, uid },
    operation,
    subresource,
    user,
    dryRun,
    fieldManager: asString(options.fieldManager),
    before,
    after,
    object,
    oldObject,
    orphans: operation === "DELETE" && orphansPods(kind, oldObject ?? NOTHING, options),
    forced: options.gracePeriodSeconds === 0,
  };
  return change as Change<K>;
}

/** The API server's order: the request's options, then the object's finalizers, then the kind's default. */
function orphansPods(kind: string, object: JsonObject, options: JsonObject): boolean {
  if (typeof options.orphanDependents === "boolean") return options.orphanDependents;
  if (typeof options.propagationPolicy === "string") return options.propagationPolicy === "Orphan";
  const finalizers = asArray(asObject(object.metadata).finalizers);
  if (finalizers.includes("orphan")) return true;
  return kind === "ReplicationController" && !finalizers.includes("foregroundDeletion");
}

export function isWorkloadChange(change: Change): change is WorkloadChange {
  return (TEMPLATE_KINDS as readonly string[]).includes(change.kind);
}

/** The namespace whose policy applies: for a Namespace itself, and for a CRD that of the app which goes with it. */
export function namespaceOf({ kind, ref }: Pick<Change | ScaleRequest, "kind" | "ref">, app?: Workload): string {
  return kind === "Namespace" ? ref.name : ref.namespace || (app?.namespace ?? "");
}

/** The metadata of the changed object, as it will be. Undefined for a kind whose record keeps none, such as a node. */
export function metaOf({ before, after }: Change): Meta | undefined {
  const record = after ?? before;
  return record !== undefined && "annotations" in record ? record : undefined;
}
