/** Runs a long campaign: `npm run campaign -- rollouts --seeds 400`. See docs/testing.md. */
import { join, resolve } from "node:path";
import { Argument, Command, Option } from "commander";
import { strugglingServer } from "../e2e/support/struggling-server.js";
import { ControlPlane, Guard } from "../harness/index.js";
import { APPLIES_FLAGS, APPLIES_NODES, playApplies } from "./applies/index.js";
import { ASKER, failuresOf, type Result, type Run, seedsFrom, tally } from "./campaign.js";
import { SLOW_SCHEDULER } from "./crowds.js";
import { installCustomKinds } from "./custom-kinds.js";
import { HISTORY_KUBELET, HISTORY_SETTINGS, playHistories } from "./histories.js";
import { playPods } from "./pods.js";
import { playReleases } from "./releases.js";
import { playRollouts } from "./rollouts.js";
import { playStartup, STARTUP_CONFIG } from "./startup.js";

const CAMPAIGNS = {
  histories: playHistories,
  pods: playPods,
  releases: playReleases,
  rollouts: playRollouts,
  startup: playStartup,
};

const command = new Command("campaign")
  .addArgument(new Argument("<name>").choices(["applies", ...Object.keys(CAMPAIGNS)]))
  .option("--from <seed>", "the first seed", Number, 1)
  .option("--seeds <count>", "how many seeds to play", Number, 100)
  .option("--only <seeds>", "the seeds to play instead, separated by commas", (list) => list.split(",").map(Number))
  .option("--time-limit <seconds>", "begin no seed after this time", Number, Infinity)
  .option("--width <count>", "how many seeds play at once", Number)
  .option("--build <folder>", "the built checkout whose rollguard is judged", join(import.meta.dirname, "../.."))
  .option("--no-on-call", "leave out the check of status and why at the end of each seed")
  .option("--verbose", "print every result, and not only failures")
  .addOption(new Option("--setting <name>", "where histories play").choices(HISTORY_SETTINGS))
  .option("--stock", "play without rollguard, to compare histories with")
  .parse();
const name = command.args[0] as "applies" | keyof typeof CAMPAIGNS;
const { from, seeds, only, timeLimit, width, build, onCall, verbose, setting, stock } = command.opts();

const run: Run = {
  seeds: only ?? seedsFrom(from, seeds).seeds,
  width,
  onCall,
  deadline: Date.now() + timeLimit * 1000,
  report(result) {
    if (verbose || (result.failure && !stock)) console.log(JSON.stringify(result));
  },
};

async function play(cluster: ControlPlane): Promise<Result[]> {
  if (name === "applies" || name === "releases") await installCustomKinds(cluster);
  const config = name === "startup" ? STARTUP_CONFIG : setting === "no-ledger" ? { podLimit: 0 } : undefined;
  const server = setting === "struggling" ? await strugglingServer(cluster, from) : undefined;
  const guard = await Guard.start(cluster, {
    config,
    kubeconfig: server?.kubeconfig,
    command: resolve(build, "dist/cli/main.js"),
  });
  if (name === "applies") return playApplies(cluster, run, guard, resolve(build, "charts/rollguard"));
  const onlyUser = name === "histories" || name === "releases" ? undefined : ASKER;
  // Beside a struggling server, rollguard has no more time than the chart gives it.
  if (!stock) await guard.register({ onlyUser, timeoutSeconds: server && 3 });
  server?.begin();
  return CAMPAIGNS[name](cluster, run, setting).finally(() => server?.stop());
}

// Go's programs would otherwise spend much of a small machine on collecting garbage.
process.env.GOGC ??= "400";
const cluster = await ControlPlane.start({
  kubelet: HISTORY_KUBELET,
  // Finished cases keep their pods. In `startup` a LimitRange gives some pods whole cores, which others must not miss.
  nodes:
    name === "applies" ? APPLIES_NODES : [{ ...(name === "startup" && { cpu: "64" }), resources: { pods: "100000" } }],
  args: setting === "busy" ? SLOW_SCHEDULER : name === "applies" ? APPLIES_FLAGS : undefined,
});
try {
  const began = Date.now();
  const results = await play(cluster);
  const failures = stock ? [] : failuresOf(results);
  const played = new Set(results.map(({ seed }) => seed));
  const { denied = 0, warned = 0, silent = 0 } = tally(results, "harm");
  console.table(tally(results));
  console.log(`Outages and hangs: ${denied} denied, ${warned} only warned of, ${silent} passed in silence`);
  console.log(
    `${played.size} of ${run.seeds.length} seeds, up to ${results.at(-1)?.seed}, ` +
      `at ${((Date.now() - began) / 1000 / played.size).toFixed(2)} s each: ${results.length} cases, ${failures.length} failures`,
  );
  process.exitCode = failures.length > 0 ? 1 : 0;
} finally {
  await cluster.stop();
}
