/** Runs the resource rules over workloads, on the cluster before and after a change. */

import { ANONYMOUS, changeOf, type TemplateKind } from "../../../change/change.js";
import type { Workload } from "../../../kube/workload.js";
import type { ClusterView, Query } from "../../../store/cluster-view.js";
import { STEPS_PER_RULE, spend } from "../../../util/work-budget.js";
import type { Context, Finding, Rule } from "../../rule.js";
import { isCertainHarm } from "../../shared/faults.js";
import { type Group, groupAlike } from "./alike.js";
import type { Impact } from "./impact.js";

export interface Checks {
  /** The rules that find a pod which cannot be made or placed, cheapest first. */
  readonly pods: readonly Rule[];
  /** The rules that find a rollout which cannot finish. Their findings have an excess where that is certain. */
  readonly rollouts: readonly Rule[];
}

interface Stranded extends Pick<Finding, "message" | "fix"> {
  readonly workload: Workload;
  readonly isFixOfWorkload: boolean;
}

export interface Stranding {
  /** The worst first. */
  readonly stranded: readonly Stranded[];
  /** How many workloads the budget left no work for. */
  readonly unchecked: number;
}

/** How badly a workload fails. A change strands those that it moves up this scale. */
const HARM = { mayHang: 1, hangs: 2, lacksSomePods: 3, hasNoPod: 4 } as const;

interface Failure {
  readonly harm: number;
  readonly finding: Finding;
}

const SCAN = { operation: "SCAN", user: ANONYMOUS } as const;
/** About what one run of a rule costs, beside the loops that it pays for itself. */
const STEPS_PER_CHECK = 60;
/** What one more workload may take. */
const RESERVE = STEPS_PER_RULE / 10;
/** Up to this many workloads, each is judged by itself, and with as many objects read by name, such as volumes. */
const FEW = 100;

export function compare(impact: Impact, checks: Checks, context: Context): Stranding {
  const { touched } = impact;
  const isFew = touched.length <= FEW;
  const answered = isFew ? readAhead(impact, checks, context) : new Set<string>();
  const groups = isFew ? touched.map((workload): Group => [workload]) : groupAlike(touched, impact.before);
  const mayRead = (query: Query): boolean => answered.has(keyOf(query));
  const [before, after] = [scanning(context, impact.before, mayRead), scanning(context, impact.after, mayRead)];
  const found: (Failure & { readonly group: Group })[] = [];
  let unchecked = touched.length;
  for (const group of groups) {
    // With nothing to show yet it goes on, so that the engine reports the check as given up.
    if (found.length > 0 && context.stepsLeft < RESERVE) break;
    const failure = failureOf(group[0], checks, after);
    if (failure !== undefined && failure.harm > (failureOf(group[0], checks, before)?.harm ?? 0))
      found.push({ ...failure, group });
    unchecked -= group.length;
  }
  const stranded = found
    .sort((a, b) => b.harm - a.harm)
    .flatMap(({ group, finding: { message, fix } }) =>
      group.map((workload) => ({ workload, message, fix, isFixOfWorkload: true })),
    );
  return { stranded, unchecked };
}

function failureOf(workload: Workload, { pods, rollouts }: Checks, context: Context): Failure | undefined {
  const change = changeOf(workload.kind as TemplateKind, SCAN, { after: workload });
  const run = (rule: Rule): readonly Finding[] => {
    spend(STEPS_PER_CHECK);
    return rule.kinds.includes(change.kind) ? context.untracked(() => rule.check(change, context)) : [];
  };
  let worst: Failure | undefined;
  for (const rule of pods) {
    for (const finding of run(rule)) {
      if (stopsEveryPod(finding)) return { harm: HARM.hasNoPod, finding };
      worst ??= { harm: HARM.lacksSomePods, finding };
    }
  }
  if (worst !== undefined) return worst;
  const [finding] = rollouts.flatMap(run);
  return finding && { harm: finding.excess ? HARM.hangs : HARM.mayHang, finding };
}

/** A selector that no node matches only warns in a scan, since a node may join. */
function stopsEveryPod(finding: Finding): boolean {
  const { path } = finding;
  return isCertainHarm(finding) || path?.at(-1) === "nodeSelector" || path?.at(-1) === "affinity";
}

/** Makes in one round the reads that the rules would ask for one workload at a time. Gives their keys. */
function readAhead({ touched, after }: Impact, checks: Checks, context: Context): ReadonlySet<string> {
  const asked = new Map<string, Query>();
  const noting = scanning(context, after, (query) => {
    if (query.name !== undefined && asked.size < FEW) asked.set(keyOf(query), query);
    return false;
  });
  for (const workload of touched) failureOf(workload, checks, noting);
  context.prefetch(asked.values());
  for (const query of asked.values()) context.live(query);
  return new Set(asked.keys());
}

function keyOf({ kind, namespace, name }: Query): string {
  return `${kind}/${namespace}/${name}`;
}

/** A context for another rule, which never suspends this one: what it may not read is unknown to it. */
function scanning(outer: Context, cluster: ClusterView, mayRead: (query: Query) => boolean): Context {
  return {
    cluster,
    settings: outer.settings,
    actor: outer.actor,
    now: outer.now,
    isRerun: outer.isRerun,
    get stepsLeft() {
      return outer.stepsLeft;
    },
    live: (query) => (mayRead(query) ? outer.live(query) : { outcome: "none", records: undefined }),
    prefetch: () => {},
    untracked: (work) => outer.untracked(work),
    trace: (work) => outer.trace(work),
    waitForCluster: () => {},
    noAnswer: (message) => outer.noAnswer(message),
  };
}
