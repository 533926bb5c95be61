import { expect } from "vitest";
import { playApplies } from "../campaigns/applies/index.js";
import { ASKER, failuresOf, seedsFrom, tally } from "../campaigns/campaign.js";
import { installCustomKinds } from "../campaigns/custom-kinds.js";
import { HISTORY_KUBELET, playHistories } from "../campaigns/histories.js";
import { playPods } from "../campaigns/pods.js";
import { playReleases } from "../campaigns/releases.js";
import { playRollouts } from "../campaigns/rollouts.js";
import { playStartup, STARTUP_CONFIG } from "../campaigns/startup.js";
import { Guard } from "../harness/index.js";
import { clusterTest } from "../harness/vitest.js";

// A quick sample of each campaign. `npm run campaign` plays the long ones.
const test = clusterTest({ kubelet: HISTORY_KUBELET, setup: installCustomKinds });
const options = { timeout: 180_000 };

test("rollguard and the control plane agree on which pods can run", options, async ({ cluster, guard }) => {
  await guard.register({ onlyUser: ASKER });
  const results = await playPods(cluster, seedsFrom(1, 24));
  expect(failuresOf(results)).toEqual([]);
  expect(Object.keys(tally(results))).toEqual(
    expect.arrayContaining(["runs, silent", "is refused, denied", "stays pending, denied", "stays pending, warned"]),
  );
});

test("they agree on which rollouts hang", options, async ({ cluster, guard }) => {
  await guard.register({ onlyUser: ASKER });
  const results = await playRollouts(cluster, seedsFrom(1, 40));
  expect(failuresOf(results)).toEqual([]);
  expect(Object.keys(tally(results))).toEqual(expect.arrayContaining(["finishes, silent", "hangs, denied"]));
});

test("they agree on which new pods start", options, async ({ cluster }) => {
  const guard = await Guard.start(cluster, { config: STARTUP_CONFIG });
  await guard.register({ onlyUser: ASKER });
  const results = await playStartup(cluster, seedsFrom(1, 24));
  expect(failuresOf(results)).toEqual([]);
  expect(Object.keys(tally(results))).toEqual(
    expect.arrayContaining(["starts, silent", "never starts, app is down, denied"]),
  );
});

test("no history wedges, or loses its last ready pod while it may surge", options, async ({ cluster, guard }) => {
  await guard.register();
  expect(failuresOf(await playHistories(cluster, seedsFrom(1, 16)))).toEqual([]);
  // The sample must hold histories in which rollguard had something to do.
  expect(guard.logs()).toContainEqual(expect.objectContaining({ rule: "unready-successor", action: "deny" }));
});

test("no patient deploy is denied, and no failing one goes dark in silence", options, async ({ cluster, guard }) => {
  await guard.register();
  const results = await playReleases(cluster, seedsFrom(1, 24));
  expect(failuresOf(results)).toEqual([]);
  expect(Object.keys(tally(results))).toEqual(
    expect.arrayContaining(["blue/green that waits, kept serving", "rename that fails, kept serving"]),
  );
});

test("no release or teardown leaves an app worse off than without rollguard", options, async ({ cluster, guard }) => {
  await guard.unregister();
  // These draw rare kinds: Helm 3's second rollback, moves of routed ports, and room that passes between workloads.
  const rare = [95, 141, 165, 213, 309, 512, 566, 648, 851, 864];
  const results = await playApplies(
    cluster,
    { seeds: [...seedsFrom(1, 16).seeds, ...rare] },
    guard,
    "charts/rollguard",
  );
  expect(failuresOf(results)).toEqual([]);
  expect(Object.keys(tally(results))).toEqual(
    expect.arrayContaining([
      "default, good release: went through",
      "default, bad release: held, kept serving",
      "strict, good release: went through by the steps",
      "strict, teardown: went through by the steps",
    ]),
  );
});
