import type { Change } from "../change/change.js";
import type { Policy } from "../config/policy.js";
import type { Kind } from "../kinds/index.js";
import type { Answer, CachedRead, Context, Finding, Rule, RuleSettings } from "../rules/rule.js";
import type { Actor } from "../senders/recognise.js";
import type { ClusterView, Query } from "../store/cluster-view.js";
import { NONE } from "../util/json.js";
import { messageOf } from "../util/text.js";
import { STEPS_PER_RULE, spend, withBudget } from "../util/work-budget.js";
import type { Decision } from "./decide.js";
import { decide } from "./decide.js";
import type { LiveReads, ReadFailure } from "./live-reads.js";
import type { Recorder } from "./recording-view.js";
import { RecordingView } from "./recording-view.js";
import type { ReviewContext } from "./review-context.js";

export type Phase = "check" | "safeguard";

// Thrown through a rule to end its run. They are no `Error`, since a stack trace would cost more than the run.
const SUSPENDED = Symbol("waits for a live read");
const OVER_BUDGET = Symbol("has used up its budget");

/** One rule's work on one review: what it found, what it read, and how much of its budget is left. */
export class RuleRun implements Recorder {
  readonly rule: Rule;
  findings: readonly Decision[] = NONE;
  /** With it, the rule spoke without all the facts, or could not finish. */
  failure: ReadFailure | undefined;
  /** The cached reads that count for all of its findings. */
  reads: CachedRead[] = [];
  /** The live reads that it waits for. */
  wanted: Query[] | undefined;
  /** Once a read of the review has failed: every kind that it took from the cache, if only for a shortcut. */
  kindsRead: Set<Kind> | undefined;
  wantsToWait = false;
  attempts = 0;
  stepsSpent = 0;
  readonly #context: Context;
  readonly #policy: Policy;
  readonly #liveReads: LiveReads;

  constructor(rule: Rule, review: ReviewContext) {
    this.rule = rule;
    this.#policy = review.policy;
    this.#liveReads = review.reads;
    this.#context = new RuleContext(this, review, new RecordingView(review, this));
  }

  /** Runs the rule from its start. False where it was suspended. */
  attempt(change: Change, phase: Phase): boolean {
    if (this.attempts++ > 0) [this.findings, this.failure, this.reads, this.wantsToWait] = [NONE, undefined, [], false];
    this.wanted = undefined;
    if (this.#liveReads.hasFailed) this.kindsRead = new Set();
    try {
      this.findings = withBudget(this, () => this.#run(change, phase));
    } catch (error) {
      if (error === SUSPENDED) return false;
      if (error === OVER_BUDGET) this.giveUp("this object needs more work than one review may take");
      else this.failure = { cause: "rule-error", message: `the rule failed: ${messageOf(error)}` };
    }
    return true;
  }

  #run(change: Change, phase: Phase): readonly Decision[] {
    const found = this.rule[phase]?.(change, this.#context) ?? NONE;
    if (found.length === 0) return NONE;
    const given = { rule: this.rule, change, context: this.#context, policy: this.#policy };
    return found.flatMap((finding) => decide(finding, given) ?? []);
  }

  /** Notes a query for the next round of reads. False where the review has its answer already. */
  want(query: Query): boolean {
    if (this.#liveReads.peek(query) !== undefined) return false;
    this.wanted ??= [];
    this.wanted.push(query);
    return true;
  }

  /** Keeps the first of the failures that cast the most doubt on its findings. */
  fail(failure: ReadFailure): void {
    if (this.failure === undefined || doubtOf(failure) > doubtOf(this.failure)) this.failure = failure;
  }

  giveUp(message: string): void {
    [this.findings, this.failure] = [NONE, { cause: "over-budget", message }];
  }

  /** All the cached reads that one of its findings rests on. */
  readsBehind(finding: Finding): readonly CachedRead[] {
    return finding.reads === undefined ? this.reads : this.reads.concat(finding.reads);
  }

  record(read: CachedRead): void {
    this.kindsRead?.add(read.kind);
    const last = this.reads.at(-1);
    const isRepeat = last?.kind === read.kind && last.namespace === read.namespace && last.name === read.name;
    if (!isRepeat || last.among !== read.among) this.reads.push(read);
    this.spend(1);
  }

  spend(steps: number): void {
    this.stepsSpent += steps;
    if (this.stepsSpent > STEPS_PER_RULE) throw OVER_BUDGET;
  }
}

function doubtOf({ standsAlone, isCovered }: ReadFailure): number {
  return standsAlone ? 0 : isCovered ? 1 : 2;
}

class RuleContext implements Context {
  readonly cluster: ClusterView;
  readonly settings: RuleSettings;
  readonly actor: Actor;
  readonly now: number;
  readonly #run: RuleRun;
  readonly #review: ReviewContext;

  constructor(run: RuleRun, review: ReviewContext, cluster: ClusterView) {
    this.cluster = cluster;
    this.settings = review.policy;
    this.actor = review.actor;
    this.now = review.now;
    this.#run = run;
    this.#review = review;
  }

  get stepsLeft(): number {
    return STEPS_PER_RULE - this.#run.stepsSpent;
  }

  get isRerun(): boolean {
    return this.#run.attempts > 1;
  }

  live<K extends Kind>(query: Query<K>): Answer<K> {
    const answer = this.#review.reads.peek(query);
    if (answer === undefined) {
      this.#run.want(query);
      throw SUSPENDED;
    }
    const { records, cached, failure } = answer;
    spend((records ?? cached)?.length ?? 0);
    if (failure !== undefined) this.#run.fail({ ...failure, standsAlone: query.standsAlone && !cached });
    if (cached === undefined) return answer;
    this.#run.kindsRead?.add(query.kind);
    return { outcome: "read", records: cached };
  }

  prefetch(queries: Iterable<Query>): void {
    for (const query of queries) this.#run.want(query);
  }

  untracked<T>(work: () => T): T {
    const { failure } = this.#run;
    const { value } = this.trace(work);
    this.#run.failure = failure;
    return value;
  }

  trace<T>(work: () => T): { value: T; reads: readonly CachedRead[] } {
    const [outer, reads] = [this.#run.reads, []];
    this.#run.reads = reads;
    try {
      return { value: work(), reads };
    } finally {
      this.#run.reads = outer;
    }
  }

  noAnswer(message: string): void {
    this.#run.fail({ cause: "no-answer", message });
  }

  waitForCluster(): void {
    this.#run.wantsToWait = true;
  }
}
