import type { Change, ChangeKind, User } from "../change/change.js";
import type { CustomKind } from "../kinds/custom-kinds.js";
import type { Kind, RecordOf } from "../kinds/index.js";
import type { Meta } from "../kube/meta.js";
import type { Mode } from "../kube/mode.js";
import type { IntOrPercent } from "../kube/strategy.js";
import type { Workload } from "../kube/workload.js";
import type { Relation, ReleaseKeys } from "../releases/family.js";
import type { AutoscalingSettings } from "../scheduling/node-autoscaling.js";
import type { Actor } from "../senders/recognise.js";
import type { ClusterView, Query } from "../store/cluster-view.js";
import type { JsonPath } from "../util/json.js";

/** One value to write into the object under review. */
export interface Edit {
  readonly path: JsonPath;
  readonly from: string | number;
  readonly to: string | number;
}

/**
 * What a change itself brings about. An "outage" takes ready pods or endpoints away. A "stall" keeps new pods from
 * starting, or a controller from going on. With "none" it wastes something, sets a trap, or finds things stuck already.
 */
export type Harm = "outage" | "stall" | "none";

/** Another write that could lift a finding. */
export interface Lift {
  /**
   * What that write is to: an object that the template names, a Service or route, a workload that holds room or quota,
   * another release of the app, or a policy such as a LimitRange, quota or node pool.
   */
  readonly role: "reference" | "route" | "neighbour" | "release" | "policy";
  /** The kind of the object, where a new one would do. */
  readonly creates?: string | undefined;
  /** The objects that it would change, where they are known. */
  readonly objects?: readonly Meta[];
  /** Why a release counts as one of the same app. */
  readonly relation?: Relation;
  /** Set where a ready pod would lift the finding too: true where the pods may still start by themselves. */
  readonly isStarting?: boolean;
}

/** What a rule has found. It states facts and names no tool; `engine/decide.ts` says what they lead to. */
export interface Finding {
  readonly harm: Harm;
  /** The harm is sure to come, for all that is known of the cluster. */
  readonly isCertain?: boolean | undefined;
  /**
   * For a fault in a pod template. An "old" one was there before, and is no worse. So was one that is "set-off", but
   * this change stops the last ready pod first, or starts the rollout that the fault hangs.
   */
  readonly templateFault?: "new" | "old" | "set-off";
  /**
   * For an outage that somebody may mean. It is "possible" that they do; they may be "parking" all of an app's
   * releases in turn; it looks like a "teardown"; or it is so "routine" a part of one that nobody needs telling.
   * In a "drain" the pod goes with its node, whatever the answer.
   */
  readonly intent?: "possible" | "parking" | "teardown" | "routine" | "drain" | undefined;
  /** The app that the write takes down, where that is not the object that is written. */
  readonly workload?: Workload | undefined;
  /** The step takes the last ready pod of an app, or the last ready endpoint of a Service or route. */
  readonly takesLastPod?: boolean;
  /** A Service or route moves away from pods that are being replaced by ones that it would not have either. */
  readonly followsPods?: boolean;
  /** The uid of the pod, for an eviction. A drain asks again until it is let through. */
  readonly evictedPod?: string;
  /** The pods lack a node with room, or quota. */
  readonly lacksRoom?: boolean;
  readonly liftedBy?: readonly Lift[] | undefined;
  /** What is wrong, with the numbers. */
  readonly message: string;
  readonly fix: string;
  /** The field at fault. */
  readonly path?: JsonPath;
  /** Grows as the value moves further out, so that two findings on one field can be compared. */
  readonly excess?: bigint;
  readonly repair?: readonly Edit[];
  /** Rules that may find the same mistake. Where one of them speaks as severely, this finding is left out. */
  readonly repeats?: readonly string[];
  /** From `Context.trace`: what this finding rests on, and the rule's other findings do not. */
  readonly reads?: readonly CachedRead[];
}

/** One look at the cache. With no namespace it covered the whole cluster. */
export type CachedRead = Omit<Query, "namespace"> & { readonly namespace: string | undefined };

/** What a live read gave. "none" means that this source has no such objects to give, as a file without pods. */
export type Answer<K extends Kind = Kind> =
  | { readonly outcome: "read"; readonly records: readonly RecordOf<K>[] }
  | { readonly outcome: "none" | "failed"; readonly records: undefined };

export interface RuleSettings extends AutoscalingSettings {
  readonly releaseKeys: ReleaseKeys;
  /** How many ready pods a successor needs before the old release may go. */
  readonly readyFloor: IntOrPercent;
  readonly allowOverrides: boolean;
  readonly customKinds: readonly CustomKind[];
  /** The mode of a namespace: its label, where that names one, and else the config's. */
  modeOf(name: string, namespace?: Pick<Meta, "labels">): Mode;
  isExempt(namespace: string, user: User): boolean;
  /** Whether an override on the object lifts this rule's denials. */
  isOverridden(object: Pick<Meta, "annotations">, rule: string, now: number): boolean;
  /** Whether a user may weaken the guard by a label or an annotation. */
  mayLoosen(user: User): boolean;
  /** Whether the config makes a namespace strict. Labels and annotations come first: see `isStrict`. */
  isStrictIn(namespace: string): boolean;
}

/**
 * What one run of a rule may look at. It records each read. Before a denial the engine reads the namespaced ones
 * again from the API server, and softens a denial that rests on a stale cache or a failed read.
 */
export interface Context {
  readonly cluster: ClusterView;
  readonly settings: RuleSettings;
  readonly actor: Actor;
  /** Milliseconds since the epoch. */
  readonly now: number;
  /** What is left of the rule's budget of work, for a rule that can give a partial answer. */
  readonly stepsLeft: number;
  /** The rule has waited already in this review, for a read or for the cluster. */
  readonly isRerun: boolean;
  /**
   * Reads from the API server. Without an answer yet it suspends the rule, which later runs again from the start.
   * Where the read fails the cache may answer, and the engine then decides whether a denial stands.
   */
  live<K extends Kind>(query: Query<K>): Answer<K>;
  /** Names reads that `live` will ask for, so that they go out together. */
  prefetch(queries: Iterable<Query>): void;
  /** Runs work whose reads do not count: it only words a finding, or only takes a shortcut. */
  untracked<T>(work: () => T): T;
  /** Runs work whose reads count only for the findings that carry them as `reads`. */
  trace<T>(work: () => T): { readonly value: T; readonly reads: readonly CachedRead[] };
  /** Says that the rule lets the change through because it could not learn what it needs. That is logged and counted. */
  noAnswer(message: string): void;
  /** Asks to be run again shortly, with new reads. When the engine has waited long enough, this run's answer stands. */
  waitForCluster(): void;
}

/** A rule is synchronous and pure: webhook, audit and background scan all call the same function. */
export interface Rule<K extends ChangeKind = ChangeKind> {
  readonly id: string;
  /** One line. Its section of docs/rules.md says the rest. */
  readonly summary: string;
  readonly defaultAction: "deny" | "warn";
  /** The kinds of change that it judges. */
  readonly kinds: readonly K[];
  /** Kinds without which the rule has nothing to say, so that an audit can report it as skipped. */
  readonly needs: readonly Kind[];
  /** It can find a step that takes a last ready pod, so its reads go before those of other rules. */
  readonly keepsLastPod?: boolean;
  /** Whether its findings can carry a repair. */
  readonly repairs?: boolean;
  /** The rule that speaks alone where both find fault with one resource of one container. */
  readonly yieldsTo?: string;
  /** Neither a mode nor an override softens its denials, since it guards those. */
  readonly deniesInEveryMode?: boolean;
  /** It also sees the writes of autoscalers and of built-in controllers. */
  readonly judgesAutomatic?: boolean;
  check(change: Change<K>, context: Context): readonly Finding[];
  /** Edits that keep an allowed change from doing harm. Unlike repairs, nobody has to ask for them. */
  safeguard?(change: Change<K>, context: Context): readonly Finding[];
}
