/** Holds a play with rollguard to the same play without it. */
import type { V1Namespace } from "@kubernetes/client-node";
import type { Manifest } from "../../harness/index.js";
import type { Result } from "../campaign.js";
import { checkOnCall } from "../on-call.js";
import type { Drawn } from "./draw.js";
import { type Mode, Play, type Stage } from "./play.js";
import { Steps } from "./steps.js";
import type { Fronts } from "./view.js";

const ATTEMPTS = 3;
/** A bad release is tried again too, since by then its pods are visibly failing. */
const BAD_ATTEMPTS = 2;
/** A release that changes four things may need an interim release for each, and a refusal before each of those. */
const MOST_STEPS = 10;
const REPLAYS = 2;

interface Stock {
  fronts: Fronts;
  hasShipped: boolean;
  trace: string[];
}

interface Ending {
  fate: string;
  isFailure?: boolean;
}

export class Judge {
  private stock: Promise<Stock> | undefined;

  constructor(
    private readonly stage: Stage,
    private readonly seed: number,
    private readonly drawn: Drawn,
  ) {}

  /** rollguard fails open on purpose when it runs out of time, so a play that fails after that is played again. */
  async play(mode: "default" | "strict", onCall = false, replays = REPLAYS): Promise<Result[]> {
    const { seed, stage } = this;
    const results = await this.within(mode, async (play) => {
      const result = await this.resultOf(play, mode);
      if (result.failure && play.hasGivenUp && replays > 0) return undefined;
      const { body } = await stage.cluster.api.request<Manifest & V1Namespace>(
        "GET",
        `/api/v1/namespaces/${play.ns.name}`,
      );
      const isLeft = body.status?.phase === "Active";
      if (!onCall || !isLeft) return [result];
      const check = await checkOnCall(stage.cluster, play.ns.name, seed);
      play.review();
      return [result, check.failure ? { ...check, failure: { ...check.failure, trace: play.trace } } : check];
    });
    const overload = { seed, outcome: `${mode}: played again, since a check was given up` };
    return results ?? [overload, ...(await this.play(mode, onCall, replays - 1))];
  }

  private async resultOf(play: Play, mode: Mode): Promise<Result> {
    const { first, next, node, ...drawn } = this.drawn;
    const { fault } = drawn;
    const kind = next === undefined ? "teardown" : fault === undefined ? "good release" : "bad release";
    const ending = fault ? this.sendBad(play, mode) : mode === "strict" ? this.followSteps(play) : this.retry(play);
    const { fate, isFailure } = await ending.catch((error): Ending => ({ fate: `error: ${error}`, isFailure: true }));
    const result = { seed: this.seed, outcome: `${mode}, ${kind}: ${fate.replace(/:.*/s, "")}` };
    if (!isFailure) return { ...result, harm: fault && mode === "default" ? await this.harmOf(play) : undefined };
    play.review();
    const app = { workload: first.web.kind, replicas: first.web.replicas, ...first.web.strategy, node };
    return { ...result, failure: { fate, ...drawn, app, trace: play.trace, stock: (await this.stock)?.trace } };
  }

  /** By default a good release or a teardown goes through by its third attempt, and nothing goes dark meanwhile. */
  private async retry(play: Play): Promise<Ending> {
    for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
      const denials = await play.attempt(play.next);
      const isLate = denials.length === 0 || attempt === ATTEMPTS;
      const dark = await this.darkened(play);
      if (dark) return dark;
      if (play.has(play.next) || (isLate && (await this.shipsLate(play)))) {
        return { fate: attempt === 1 ? "went through" : `went through at attempt ${attempt}` };
      }
      if (!play.hasIntervened) break;
    }
    return this.unshipped(play, "wedged");
  }

  /** Under `strict` it may be refused, if what the denials say then gets it through. */
  private async followSteps(play: Play): Promise<Ending> {
    const steps = new Steps(play);
    for (let taken = 0; taken <= MOST_STEPS; taken++) {
      const denials = await steps.take();
      const dark = await this.darkened(play, taken === 0 && denials.length > 0);
      if (dark) return dark;
      const isAllSent = denials.length === 0 && !steps.resume();
      const isThrough = play.has(play.next) || (isAllSent && (await this.shipsLate(play)));
      if (isThrough) return { fate: taken === 0 ? "went through" : "went through by the steps" };
      if (isAllSent) break;
      if (denials.length > 0 && !(await steps.follow(denials))) return this.unshipped(play, "was given no step");
    }
    return this.unshipped(play, "wedged");
  }

  private async sendBad(play: Play, mode: Mode): Promise<Ending> {
    for (let attempt = 1; ; attempt++) {
      const isLast = (await play.attempt(play.next)).length === 0 || attempt === BAD_ATTEMPTS;
      const dark = await this.darkened(play, false, isLast && mode === "default");
      if (dark) return dark;
      if (isLast)
        return {
          fate: `${play.hasIntervened ? "held" : "admitted"}, ${isDown(play) ? "dark as without rollguard" : "kept serving"}`,
        };
    }
  }

  /**
   * Fails where a Service or route served before, does so after the play without rollguard, and does not now.
   * One that the release adds may wait for its pods between attempts, so it counts only `atEnd`.
   * A teardown that `wasRefused` must leave the app whole.
   */
  private async darkened(play: Play, wasRefused = false, atEnd = false): Promise<Ending | undefined> {
    const isDark = (id: string): boolean => {
      const isLit = play.view.fronts()[id];
      return play.before[id] ? !isLit : atEnd && isLit === false;
    };
    const suspects = Object.keys({ ...play.before, ...play.view.fronts() }).filter(isDark);
    if (suspects.length === 0 || !play.hasIntervened) return undefined;
    const expected = play.next.length > 0 ? (await this.withoutGuard()).fronts : wasRefused ? play.before : {};
    const lost = suspects.filter((id) => expected[id]);
    if (await play.comesTo(() => !lost.some(isDark))) return undefined;
    return { fate: `went dark: ${lost.join(", ")}`, isFailure: true };
  }

  private async shipsLate(play: Play): Promise<boolean> {
    const hasShipped = await play.comesTo(() => play.has(play.next));
    play.review();
    return hasShipped;
  }

  private async unshipped(play: Play, fate: string): Promise<Ending> {
    // Nothing but rollguard can stop a teardown.
    const isOurDoing = play.next.length === 0 || (play.hasIntervened && (await this.withoutGuard()).hasShipped);
    return isOurDoing ? { fate, isFailure: true } : { fate: "fails without rollguard too" };
  }

  /** What rollguard did about a release that takes the app down without it. */
  private async harmOf(play: Play): Promise<Result["harm"]> {
    if (isDown(play)) return play.hasWarned || play.hasIntervened ? "warned" : "silent";
    return play.hasIntervened && isDown(play, (await this.withoutGuard()).fronts) ? "denied" : undefined;
  }

  /** Played at most once, and only where rollguard has intervened. */
  private withoutGuard(): Promise<Stock> {
    this.stock ??= this.within("stock", async (play) => {
      await play.attempt(play.next);
      const hasShipped = this.drawn.fault === undefined && (await this.shipsLate(play));
      return { fronts: play.view.fronts(), hasShipped, trace: play.trace };
    });
    return this.stock;
  }

  private async within<T>(mode: Mode, work: (play: Play) => Promise<T>): Promise<T> {
    const play = await Play.begin(this.stage, this.seed, this.drawn, mode);
    return work(play).finally(() => play.end());
  }
}

/** Whether users get no answer, by a route if there is one. */
function isDown({ view }: Play, fronts = view.fronts()): boolean {
  const isRouted = Object.keys(fronts).some((id) => id.includes("/") && !id.startsWith("Service/"));
  return !fronts[isRouted ? "any route" : "any Service"];
}
