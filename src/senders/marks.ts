/** Reads the labels and annotations that tools leave on objects. */
import { NOTHING } from "../util/json.js";
import { SENDERS } from "./index.js";
import type { Mark, Marked, Release, ReleaseMarks, Sender } from "./sender.js";

type MarkField = "steeringMark" | "scaleFromZeroMark" | "standInMark" | "queueMark" | "hookMark";

/** The tools that make one workload for each release. */
export const RELEASE_TOOLS: readonly (ReleaseMarks & Pick<Sender, "name">)[] = SENDERS.flatMap(({ name, releases }) =>
  releases ? { name, ...releases } : [],
);

const MARKS: Readonly<Record<MarkField, readonly Mark[]>> = {
  steeringMark: SENDERS.flatMap((sender) => sender.steeringMark ?? []),
  scaleFromZeroMark: SENDERS.flatMap((sender) => sender.scaleFromZeroMark ?? []),
  standInMark: SENDERS.flatMap((sender) => sender.standInMark ?? []),
  queueMark: SENDERS.flatMap((sender) => sender.queueMark ?? []),
  hookMark: SENDERS.flatMap((sender) => sender.hookMark ?? []),
};

/** The annotations that the cache must keep. Those on pruning and replacing are read from manifests alone. */
export const SENDERS_ANNOTATIONS: readonly string[] = [
  ...[...SENDERS.flatMap(({ marks = [] }) => marks), ...Object.values(MARKS).flat()].flatMap((mark) =>
    "annotation" in mark ? mark.annotation : [],
  ),
  ...SENDERS.flatMap(({ releases, rollback }) => [...(releases?.annotations ?? []), ...(rollback?.annotations ?? [])]),
];

function markOn(mark: Mark, { labels, annotations }: Marked): string | undefined {
  const text = "label" in mark ? labels[mark.label] : annotations[mark.annotation];
  return mark.value === undefined ? text : text?.match(mark.value)?.[0];
}

/** The Helm release, Kustomization, Application or ApplySet as a part of which this sender applied the object. */
export function releaseOf(object: Marked, { marks = [] }: Sender): string | undefined {
  return marks.map((mark) => markOn(mark, object)).find((value) => value !== undefined);
}

export function isPartOfRelease(object: Marked): boolean {
  return SENDERS.some((sender) => releaseOf(object, sender) !== undefined);
}

export function isSameRelease(a: Marked, b: Marked): boolean {
  return SENDERS.some((sender) => releaseOf(a, sender) !== undefined && releaseOf(a, sender) === releaseOf(b, sender));
}

/** Whether an object, or its pod template, has any tool's mark of this meaning. */
export function hasMark(object: Marked & { readonly template?: Pick<Marked, "labels"> }, meaning: MarkField): boolean {
  const template = { labels: object.template?.labels ?? NOTHING, annotations: NOTHING };
  return MARKS[meaning].some((mark) => (markOn(mark, object) ?? markOn(mark, template)) !== undefined);
}

/** Whether a manifest tells its tool not to prune it. */
export function isKeptFromPruning(manifest: Marked): boolean {
  return SENDERS.some(({ keepMarks = [] }) => keepMarks.some((mark) => markOn(mark, manifest) !== undefined));
}

/** Whether a manifest tells its tool to delete and create it where it cannot be updated. */
export function isReplacedOnConflict(manifest: Marked): boolean {
  return SENDERS.some(({ replaceMarks = [] }) => replaceMarks.some((mark) => markOn(mark, manifest) !== undefined));
}

/** Whether a tool's step notes that the whole app is to have no pod. */
export function isAppOff(release: Release): boolean {
  return RELEASE_TOOLS.some((tool) => tool.isAppOff?.(release));
}

export function isIdleSelector(nodeSelector: Marked["labels"]): boolean {
  return SENDERS.some(({ idleSelector }) => idleSelector !== undefined && idleSelector in nodeSelector);
}

/** The operator that copies annotations from resources of this API group to the workloads that they own. */
export function copierOf(group: string): Sender | undefined {
  return SENDERS.find(({ copiesAnnotationsFrom }) => copiesAnnotationsFrom === group);
}
