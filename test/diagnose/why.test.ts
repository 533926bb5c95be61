import { expect, test } from "vitest";
import { toPolicy } from "../../src/config/policy.js";
import { parseTarget } from "../../src/diagnose/why/target.js";
import { explain } from "../../src/diagnose/why/why.js";
import {
  createdAt,
  deployment,
  manifest,
  merged,
  node,
  pod,
  podOf,
  ready,
  replicaSetOf,
  rollingUpdate,
  unschedulable,
  withPod,
} from "../support/fixtures.js";
import { database, members, ON_DELETE, partitioned, revision } from "../support/statefulsets.js";
import { rollout, sourceOf, waiting, why } from "./support.js";

const refused = (message) => [
  { type: "ReplicaFailure", status: "True", message: `pods "web-x" is forbidden: ${message}` },
];

test.each([
  ["deploy/web", "Deployment"],
  ["Deployments.v1.apps/web", "Deployment"],
  ["sts web", "StatefulSet"],
  ["daemonset.apps/web", "DaemonSet"],
  ["rc/web", "ReplicationController"],
  ["svc/web", "Service"],
  ["ing/web", "Ingress"],
  ["httproutes.gateway.networking.k8s.io/web", "HTTPRoute"],
  ["vs/web", "VirtualService"],
  ["po/web", "Pod"],
])("%s is a %s", (words, kind) => expect(parseTarget(words.split(" "))).toEqual({ kind, name: "web" }));

test.each(["web", "deploy/", "deploy/a/b", "cm/web", "constructor/web"])("%s is refused in one line", (word) => {
  expect(() => parseTarget([word])).toThrow(/^[^\n]*deployment[^\n]*$/);
});

test.each([
  ["crashing", { status: waiting("CrashLoopBackOff") }, /logs pod\/web-new-1$/m],
  ["image-pull", { status: waiting("ErrImagePull") }, /describe pod\/web-new-1/],
  ["not-started", { status: waiting("ContainerCreating") }, /ContainerCreating/],
  ["not-ready", { status: { phase: "Running" } }, /failing a probe/],
  [
    "quota",
    {
      conditions: refused(
        "exceeded quota: team, requested: limits.cpu=500m,pods=1, used: limits.cpu=1,pods=1, limited: limits.cpu=1,pods=1",
      ),
    },
    /patch resourcequota\/team --patch '\{"spec":\{"hard":\{"limits.cpu":"1500m","pods":"2"\}.*takes web down.*maxUnavailable/s,
  ],
  ["pod-refused", { conditions: refused("violates PodSecurity") }, /refused: violates PodSecurity/],
])("%s is named, with the rollback", async (cause, options, mention) => {
  const { ids, text, healthy } = await why(rollout(options));
  expect([healthy, ids]).toEqual([false, [cause]]);
  expect(text).toMatch(mention);
  expect(text).toContain("kubectl -n default rollout undo deployment/web --to-revision=1");
});

test("a rollout is held only where the controller has a step to take, and the config lets rollguard refuse it", async () => {
  const objects = rollout({ status: waiting("CrashLoopBackOff"), maxUnavailable: 1 });
  const held = await why(objects);
  expect(held.ids).toEqual(["crashing", "held"]);
  expect(held.text).toMatch(/rollout undo.*shrink web-old from 1 to 0.*rollguard\.dev\/allow=unready-successor/s);
  expect((await why(objects, { allowOverrides: false })).text).not.toContain("rollguard.dev/allow");
  expect((await why(objects, { mode: "warn" })).text).toMatch(/would allow it now.*retried-at/s);
});

test.each([
  [{ readyReplicas: 1, availableReplicas: 1, unavailableReplicas: 1 }, false],
  [{ readyReplicas: 2, availableReplicas: 2 }, false],
  [{ readyReplicas: 1, availableReplicas: 1 }, true],
])("with no pod or ReplicaSet in sight, a surge pod is told from the status %j", async (status, healthy) => {
  const web = merged(deployment("web", { replicas: 1 }), { status: { updatedReplicas: 1, ...status } });
  expect((await why([web])).healthy).toBe(healthy);
});

test("a release that is kept for its successor is named from both sides", async () => {
  const release = (version, minute) =>
    createdAt(deployment(`shop-${version}`, { labels: { app: "shop", version } }), minute);
  const [old, next] = [ready(release("v1", 1)), release("v2", 2)];
  expect(await why([old, next])).toMatchObject({
    healthy: true,
    warnings: [expect.stringMatching(/^shop-v1 is held/)],
  });
  expect((await why([next, old])).text).toMatch(/shop-v1 is held.*scale deployment\/shop-v2 --replicas=0/s);
  expect((await why([next, old], { mode: "audit" })).ids).not.toContain("held");
});

test.each([
  ["2500m", "500m", true],
  ["3", "0", true],
  ["3500m", "0", false],
])("beside a neighbour of %s cpu, %s is free; the old pod's leaving helps: %s", async (cpu, free, helps) => {
  const other = pod("other", { requests: { cpu }, pod: { nodeName: "node-a" }, metadata: { namespace: "batch" } });
  const objects = rollout({ status: unschedulable("Insufficient cpu"), requests: { cpu: "1" } });
  const { ids, text } = await why([...objects, other, node("node-a", { cpu: "4" })]);
  expect(ids).toEqual(["unschedulable"]);
  expect(text).toContain(
    `needs cpu 1, and node-a has ${free} of 4 free. The rest is held by batch/other (${cpu}) and web-old-1 (1)`,
  );
  expect(text.includes("maxUnavailable")).toBe(helps);
});

test("under a deploy tool, a way out is an edit of its source", async () => {
  const metadata = { annotations: { "meta.helm.sh/release-name": "shop" } };
  const { text } = await why(rollout({ status: unschedulable("Insufficient cpu"), metadata }));
  expect(text).toMatch(/"maxUnavailable":1.* in the chart/);
  expect(text).not.toMatch(/kubectl .*(patch|undo)/);
});

test("no old pod is given up for a pod that waits for something else", async () => {
  const objects = rollout({ status: unschedulable("node(s) had volume node affinity conflict") });
  for (const nodes of [[], [node("node-a")]]) {
    const { ids, text } = await why([...objects, ...nodes]);
    expect([ids, text]).toEqual([["unschedulable"], expect.not.stringContaining("maxUnavailable")]);
  }
});

test("a rule's finding is told once, under the cause that it explains, whatever the mode", async () => {
  const objects = rollout({ status: unschedulable("Insufficient cpu"), next: { requests: { cpu: "500" } } });
  const { causes, warnings } = await why([...objects, node("node-a", { cpu: "4" })], { mode: "off" });
  expect(causes[0].details.join()).toMatch(/500 whole cores/);
  expect(warnings).toEqual([]);
});

test("a key that a ConfigMap lacks is a missing reference", async () => {
  const env = [{ name: "URL", valueFrom: { configMapKeyRef: { name: "settings", key: "url" } } }];
  const objects = rollout({ status: waiting("CreateContainerConfigError"), next: { container: { env } } });
  const { ids, text } = await why([...objects, manifest("ConfigMap", "settings", { data: { host: "hidden" } })]);
  expect(ids).toEqual(["missing-reference"]);
  expect(text).toMatch(/settings lacks the key url/);
  expect(text).not.toContain("hidden");
});

test("a pause is a cause only while a change waits behind it", async () => {
  const web = ready(deployment("web", { replicas: 1, spec: { paused: true } }));
  const set = replicaSetOf(web, "a", { replicas: 1, readyReplicas: 1 });
  const rest = [set, podOf(set, "web-a-1", { nodeName: "node-a" })];
  expect(await why([web, ...rest])).toMatchObject({ healthy: true, warnings: [expect.stringContaining("paused")] });
  const { ids, text } = await why([withPod(web, { tag: "v2" }), ...rest]);
  expect(ids).toEqual(["paused"]);
  expect(text).toContain("rollout resume deployment/web");
});

test.each([
  [{}, "v2 v2 v2", []],
  [{}, "v2 v2! v2", ["not-ready"]],
  [{}, "v1! v1 v1", ["not-ready", "unready-ordinal"]],
  [{}, "v2 v2!", ["not-ready", "unready-ordinal"]],
  [partitioned(2), "v1 v1 v2", ["partition"]],
  [partitioned(1), "v1 v1 v2", ["in-progress"]],
  [ON_DELETE, "v1 v2 v2", ["on-delete"]],
])("a StatefulSet with %j and the pods %s: %j", async (spec, states, causes) => {
  const words = states.split(" ");
  const status = {
    readyReplicas: words.filter((word) => !word.endsWith("!")).length,
    updatedReplicas: words.filter((word) => word.startsWith("v2")).length || undefined,
    currentRevision: "db-v1",
    updateRevision: "db-v2",
  };
  const set = merged(database(spec, "v2"), { status });
  const { ids } = await why([set, revision(set, "v1", 1), revision(set, "v2", 2), ...members(set, states)]);
  expect(ids).toEqual(causes);
});

test("a controller that is stuck in an old scale is the cause, and not a hold; before a release it is a warning", async () => {
  const first = ready(deployment("web", { replicas: 1, spec: rollingUpdate(1, 1) }));
  const web = withPod(first, { tag: "v2" });
  const old = replicaSetOf(first, "old", { replicas: 1, readyReplicas: 1, desired: 3, max: 4 });
  const serving = [old, podOf(old, "web-old-1", { nodeName: "a" })];
  const cure = "kubectl -n default annotate replicaset/web-old --overwrite deployment.kubernetes.io/desired-replicas=1";
  for (const sets of [[], [replicaSetOf(web, "new", { replicas: 0, revision: 2 })]])
    expect(await why([web, ...serving, ...sets])).toMatchObject({ ids: ["stuck-scaling"], cures: [cure] });
  expect(await why([first, ...serving])).toMatchObject({ healthy: true, warnings: [expect.stringContaining(cure)] });
});

test("it says what the files lack, and cannot tell of a workload that they lack", async () => {
  const { ids, unseen } = await why([deployment("web")]);
  expect(ids).toEqual(["in-progress"]);
  expect(unseen.join()).toMatch(/replicasets.* pods/);
  const absent = { kind: "StatefulSet", namespace: "default", name: "web" };
  await expect(explain(await sourceOf([deployment("web")]), toPolicy({}), absent)).rejects.toThrow(
    "no StatefulSet web",
  );
});

test("what was not seen is named only where it bears on the answer", async () => {
  const { unseen } = await why(rollout({ status: waiting("CrashLoopBackOff") }));
  expect(unseen).toEqual(["events, which the state files lack"]);
});

test("after an uninstall, nothing is said to be held", async () => {
  const source = await sourceOf(rollout({ status: waiting("CrashLoopBackOff"), maxUnavailable: 1 }));
  const target = { kind: "Deployment", namespace: "default", name: "web" };
  const { causes } = await explain({ ...source, guards: async () => false }, toPolicy({}), target);
  expect(causes.map(({ cause }) => cause)).toEqual(["crashing", "in-progress"]);
  expect(causes[1].message).toContain("rollguard is not registered");
});

test("a policy's words are shown from the object, and never from a snapshot", async () => {
  const objects = rollout({
    conditions: refused("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: hunter2"),
  });
  expect((await why(objects)).text).toContain("denied request: hunter2");
  const envelope = {
    apiVersion: "rollguard.dev/v1",
    kind: "Snapshot",
    takenAt: "2026-01-01T00:00:00Z",
    kinds: [],
    forbidden: [],
  };
  expect((await why(objects, {}, envelope)).text).toMatch(/'b' denied request$/m);
});

test.each([
  [{ name: "ann", groups: ["platform"] }, true],
  [{ name: "tenant", groups: [] }, false],
  [undefined, true],
])("with loosen set, %j is given the override command: %s", async (user, isGiven) => {
  const source = await sourceOf(rollout({ status: waiting("CrashLoopBackOff"), maxUnavailable: 1 }));
  const target = { kind: "Deployment", namespace: "default", name: "web" };
  const { causes } = await explain(
    { ...source, user: async () => user },
    toPolicy({ loosen: { groups: ["platform"] } }),
    target,
  );
  const [{ text, command }] = causes.at(-1).waysOut;
  expect([command !== undefined, text.includes("`loosen`")]).toEqual([isGiven, user?.name !== "ann"]);
});
