/** One play of a seed: its app in a namespace of its own, and the attempts at its next release. */
import { type ControlPlane, type Labels, type Manifest, type Sandbox, sleep, until } from "../../harness/index.js";
import type { Mirror } from "../mirror.js";
import { Random } from "../random.js";
import { manifestsOf, without } from "./app.js";
import type { Drawn } from "./draw.js";
import { SENDERS } from "./senders/index.js";
import type { Sender } from "./senders/sender.js";
import { type Fronts, View } from "./view.js";
import { type Review, STOCK_LABEL, type Witness } from "./witness.js";

export type Mode = "stock" | "default" | "strict";

export interface Stage {
  cluster: ControlPlane;
  mirror: Mirror;
  witness: Witness;
}

const STRICT = { "rollguard.dev/strict": "true" };

/** Outlasts the backoff of the scheduler, and of a controller whose pod a quota has refused. */
export const PATIENCE_MS = 15_000;
/** Nobody sends a release in the instant in which the last one came up, before rollguard's watches have told it. */
const BETWEEN_RELEASES_MS = 300;

export class Play {
  /** What happened, in order, for the report of a failure. */
  readonly trace: string[] = [];
  /** Whether rollguard has refused or changed anything. Until it has, this play is also the one without it. */
  hasIntervened = false;
  hasWarned = false;
  hasGivenUp = false;
  /** As the first release left them. */
  before: Fronts = {};

  private constructor(
    readonly stage: Stage,
    readonly ns: Sandbox,
    readonly view: View,
    readonly sender: Sender,
    readonly first: Manifest[],
    readonly next: Manifest[],
  ) {}

  /** Resolves once the first release serves. */
  static async begin(stage: Stage, seed: number, drawn: Drawn, mode: Mode): Promise<Play> {
    const { cluster, mirror, witness } = stage;
    const strictBy = mode === "strict" ? drawn.strictBy : undefined;
    const labels: Labels = mode === "stock" ? { [STOCK_LABEL]: "true" } : strictBy === "namespace" ? STRICT : {};
    const ns = await cluster.sandbox(labels);
    const pool = drawn.node === undefined ? undefined : await ns.pool({ cpu: drawn.node });
    const placement = { pool, annotations: strictBy === "workloads" ? STRICT : undefined };
    const [first = [], next = []] = [drawn.first, drawn.next].map((app) => app && manifestsOf(app, placement));
    const view = new View(ns, mirror);
    // A bad release is waited for until the time is up.
    const waitSeconds = drawn.fault === undefined ? 30 : 5;
    const sender = SENDERS[drawn.sender]?.hire({
      cluster,
      ns,
      view,
      random: new Random(-seed),
      user: drawn.user,
      waitSeconds,
    });
    if (sender === undefined) throw new Error(`No sender is named ${drawn.sender}`);

    await sender.install(first);
    await until("the first release", () => view.runs(first), 60_000);
    await sleep(BETWEEN_RELEASES_MS);
    witness.take(ns.name);
    witness.pauses.set(ns.name, drawn.pauseMs);
    const play = new Play(stage, ns, view, sender, first, next);
    play.before = view.fronts();
    return play;
  }

  /** Sends a release, lets things settle, and resolves to the denials that the sender got. */
  async attempt(objects: Manifest[], send = () => this.sender.send(objects)): Promise<Review[]> {
    this.trace.push("SEND");
    const error = await send();
    await this.view.settle(() => error === undefined && this.has(objects));
    const denials = this.review().filter(({ denial, isByController }) => denial !== undefined && !isByController);
    // Only Helm fails with no denial, when its wait runs out or sees a pod fail.
    if (error !== undefined && denials.length === 0) {
      if (!/deadline|timed out|pods have failed/.test(error)) throw new Error(`The sender failed by itself: ${error}`);
      this.trace.push(`error: ${error.trim().slice(-200)}`);
    }
    this.trace.push(`AT REST: ${this.view.describe()}`);
    return denials;
  }

  /** Whether these objects run, and all that they replace has gone, as far as this sender ever removes it. */
  has(objects: Manifest[]): boolean {
    const mayStay = objects.length > 0 && this.sender.prunes !== "until gone";
    const isPruned = this.view.lacks(without(this.first, objects));
    return this.view.runs(objects) && (isPruned || (mayStay && this.mayHaveLeftovers()));
  }

  /** Resolves to whether `condition` comes to hold without another write. */
  comesTo(condition: () => boolean): Promise<boolean> {
    return until("a late change", condition, PATIENCE_MS).catch(() => false);
  }

  /** Takes the reviews since the last call into the trace. */
  review(): Review[] {
    const reviews = this.stage.witness.take(this.ns.name);
    for (const { operation, id, dryRun, isByController, denial, warnings, isPatched } of reviews) {
      this.hasIntervened ||= denial !== undefined || isPatched;
      this.hasWarned ||= warnings.length > 0;
      this.hasGivenUp ||= warnings.some((warning) => warning.includes("without a full check"));
      const answer = denial === undefined ? (isPatched ? "PATCHED" : warnings.join(" ")) : `DENIED ${denial}`;
      const line = `${dryRun ? "dry run: " : ""}${operation} ${id} ${answer}`.trim();
      if ((answer || !(dryRun || isByController)) && line !== this.trace.at(-1)) this.trace.push(line);
    }
    return reviews;
  }

  /** Healthy pods cost nothing to leave. The controllers, the scheduler and the kubelet would go on trying the rest. */
  async end(): Promise<void> {
    const { ns, view } = this;
    this.stage.witness.pauses.delete(ns.name);
    const quotas = view.list("ResourceQuota");
    const workloads = view.list("Deployment", "StatefulSet");
    const hasOwnRoom = quotas.length > 0 || JSON.stringify(this.first).includes("nodeSelector");
    const garbage = [...workloads.filter((each) => hasOwnRoom || !view.runs([each])), ...quotas];
    if (garbage.length > 0) await ns.label({ [STOCK_LABEL]: "true" });
    // The API server learns of the label by watch.
    for (const object of garbage)
      await until("the clean-up", async () => [200, 404].includes((await ns.delete(object)).code));
    await ns.removePool();
    this.stage.witness.take(ns.name);
  }

  private mayHaveLeftovers(): boolean {
    return this.view.lacks([]) && (this.sender.prunes === "never" || this.hasIntervened);
  }
}
