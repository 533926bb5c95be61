import { describe, expect, test } from "vitest";
import { RefusalRecord } from "../../src/engine/refusal-record.js";
import {
  createdAt,
  deployment,
  merged,
  NOW,
  outcome,
  podOf,
  ready,
  replicaSetOf,
  scaledTo,
  service,
  withPod,
  wording,
  world,
} from "../support/fixtures.js";

const RULE = "unready-successor";
const MINUTE = 60_000;
const release = (version, options?) => deployment(`shop-${version}`, { labels: { app: "shop", version }, ...options });
const v1 = ready(createdAt(release("v1"), 1));
const bad = release("v2", { requests: { cpu: "500" } });

/** Stands in for the ConfigMap. */
function sharedData() {
  const data = {};
  const merge = async (changes) => {
    for (const [key, value] of Object.entries(changes)) {
      if (value === null) delete data[key];
      else data[key] = value;
    }
    return data;
  };
  return { data, read: async () => data, merge };
}

const replica = (shared, objects = [v1], minutes = 0) =>
  world(objects, {}, { refusals: new RefusalRecord(shared), now: () => NOW + minutes * MINUTE });

test("after a refused create, another replica keeps the last pod of the old release from the same sender", async () => {
  const shared = sharedData();
  expect(await outcome(replica(shared).create(bad))).toEqual(["deny unit-mistake"]);
  expect(await wording(replica(shared).update(v1, scaledTo(v1, 0)), RULE)).toBe(
    "shop-v1 would lose 2 of its 2 ready pods, and its successor, Deployment shop-v2, was refused less than ten minutes ago. " +
      "Fix shop-v2 and apply it again, wait until it is ready, and then retry.",
  );
  expect(await outcome(replica(shared).delete(v1))).toEqual([`deny ${RULE}`]);
  expect(JSON.stringify(shared.data)).not.toContain("dev");
});

const shop = service("shop", { app: "shop", version: "v1" });
const moved = merged(shop, { spec: { selector: { version: "v2" } } });
const set = replicaSetOf(v1, "a", { replicas: 1, readyReplicas: 1 });
const served = [v1, set, podOf(set, "shop-v1-a"), shop];

test.for([
  ["at once", 0, {}, "deny"],
  ["by Helm's next attempt, after its rollback", 5, { options: { fieldManager: "helm" } }, "deny"],
  ["in the eleventh minute", 10, {}, "warn"],
  ["by another sender", 0, { user: "ada" }, "warn"],
  ["in a dry run", 0, { dryRun: true }, "warn"],
  ["by Flux, which would never reach a mended one", 0, { options: { fieldManager: "kustomize-controller" } }, "warn"],
])("a Service that is moved to the refused release's pods %s", async ([, minutes, request, action]) => {
  const shared = sharedData();
  await replica(shared, served).create(bad);
  const verdict = replica(shared, served, minutes).update(shop, moved, request);
  expect(await outcome(verdict)).toEqual([`${action} service-cutover`]);
});

describe("a refused template that adds a label", () => {
  const labelled = (object, labels) => merged(object, { spec: { template: { metadata: { labels } } } });
  const faulty = withPod(v1, { requests: { cpu: "500" } });
  const narrowed = merged(shop, { spec: { selector: { team: "edge" } } });

  test("keeps its Service from selecting that label, until it is admitted", async () => {
    const cluster = replica(sharedData(), served);
    expect(await outcome(cluster.update(v1, labelled(faulty, { team: "edge" })))).toEqual(["deny unit-mistake"]);
    expect(await outcome(cluster.update(shop, narrowed))).toEqual(["deny service-cutover"]);
    expect(await outcome(cluster.update(v1, labelled(v1, { team: "edge" })))).toEqual([]);
    expect(await outcome(cluster.update(shop, narrowed))).toEqual(["warn service-cutover"]);
  });

  test("does not keep the workload from being parked or deleted", async () => {
    const cluster = replica(sharedData(), served);
    await cluster.update(v1, labelled(faulty, { team: "edge" }));
    expect([await outcome(cluster.update(v1, scaledTo(v1, 0))), await outcome(cluster.delete(v1))]).toEqual([[], []]);
  });

  test.for([
    ["adds none", {}],
    ["also leaves its Service, so that the mended one could not go without it", { team: "edge", version: "v2" }],
  ])("holds nothing where it %s", async ([, labels]) => {
    const cluster = replica(sharedData(), served);
    await cluster.update(v1, labelled(faulty, labels));
    expect(await outcome(cluster.update(shop, narrowed))).toEqual(["warn service-cutover"]);
  });
});

test("once the mended release is admitted, the Service may move, even at the replica that refused it", async () => {
  const shared = sharedData();
  const first = replica(shared, served);
  await first.create(bad);
  expect(await outcome(replica(shared, served, 1).create(release("v2")))).toEqual([]);
  expect(await outcome(first.update(shop, moved))).toEqual(["warn service-cutover"]);
});

test("the template's half of a move is held with the Service's, so that neither is left alone", async () => {
  const stamped = (stamp) => merged(v1, { spec: { template: { metadata: { labels: { stamp } } } } });
  const own = replicaSetOf(stamped("a"), "a", { replicas: 1, readyReplicas: 1 });
  const cluster = replica(sharedData(), [stamped("a"), own, podOf(own, "a-1"), service("shop", { stamp: "a" })]);
  expect(await outcome(cluster.update(stamped("a"), stamped("b")))).toEqual(["warn service-cutover"]);
  await cluster.create(bad);
  expect(await outcome(cluster.update(stamped("a"), stamped("b")))).toEqual(["deny service-cutover"]);
});

test.for([
  ["the same ports is a new name for it", [{ containerPort: 8080 }], [`deny ${RULE}`]],
  ["no port may be its worker", [], []],
])("a refused workload with the same selector and %s", async ([, ports, expected]) => {
  const labels = { app: "shop" };
  const old = ready(deployment("shop", { labels, container: { ports: [{ containerPort: 8080 }] } }));
  const cluster = replica(sharedData(), [old]);
  await cluster.create(deployment("storefront", { labels, container: { ports }, requests: { cpu: "500" } }));
  expect(await outcome(cluster.delete(old))).toEqual(expected);
});

test("a refused scale from zero counts too", async () => {
  const [shared, idle] = [sharedData(), scaledTo(bad, 0)];
  await replica(shared, [v1, idle]).update(idle, bad);
  expect(await outcome(replica(shared, [v1, idle]).delete(v1))).toEqual([`deny ${RULE}`]);
});

test.for([
  ["another sender", (shared) => replica(shared).delete(v1, { user: "ada" })],
  ["a step that leaves a pod", (shared) => replica(shared).update(v1, scaledTo(v1, 1))],
  ["the eleventh minute", (shared) => replica(shared, [v1], 10).delete(v1)],
  ["a successor that has come since", (shared) => replica(shared, [v1, ready(release("v3"))]).delete(v1)],
  [
    "a successor that has come, and is no longer related",
    (shared) =>
      replica(shared, [
        v1,
        ready(deployment("shop-v2", { metadata: { labels: { "rollguard.dev/app": "other" } } })),
      ]).delete(v1),
  ],
  ["another app", (shared) => replica(shared, [v1, ready(deployment("api"))]).delete(ready(deployment("api")))],
])("it does not hold %s", async ([, step]) => {
  const shared = sharedData();
  await replica(shared).create(bad);
  expect(await outcome(step(shared))).toEqual([]);
});

test("a dry run, and a create that only warns, leave no record", async () => {
  const shared = sharedData();
  await replica(shared).create(bad, { dryRun: true });
  await world([v1], { mode: "warn" }, { refusals: new RefusalRecord(shared) }).create(bad);
  expect(shared.data).toEqual({});
});

test("a replica that cannot reach the record reports that, and goes by its own refusals", async () => {
  const [errors, fail] = [[], () => Promise.reject(new Error("down"))];
  const cluster = world(
    [v1],
    {},
    { refusals: new RefusalRecord({ read: fail, merge: fail }, (error) => errors.push(error.message)) },
  );
  expect(await outcome(cluster.delete(v1))).toEqual([]);
  await cluster.create(bad);
  expect(await outcome(cluster.delete(v1))).toEqual([`deny ${RULE}`]);
  expect(errors).toEqual(["down", "down", "down"]);
});

test("a flood pushes out only its own namespace's entries, and a write clears what is expired or damaged", async () => {
  const shared = sharedData();
  const record = new RefusalRecord(shared);
  const serving = (namespace, name) => ({ namespace, name, uid: name });
  const refused = (at) => ({ kind: "Deployment", name: "next", at });
  await record.remember("ada", serving("quiet", "web"), refused(NOW));
  for (let at = 0; at < 1200; at++) await record.remember("eve", serving("noisy", `app-${at}`), refused(NOW + at));
  expect(Object.keys(shared.data)).toHaveLength(51);
  expect(await new RefusalRecord(shared).recall("ada", serving("quiet", "web"), NOW + MINUTE)).toEqual(refused(NOW));

  shared.data["other.key"] = "{";
  const restarted = new RefusalRecord(shared);
  for (const name of ["a", "b"]) await restarted.remember("ada", serving("quiet", name), refused(NOW + 11 * MINUTE));
  expect(Object.keys(shared.data)).toHaveLength(2);
});
