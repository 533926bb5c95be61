import { expect, test } from "vitest";
import {
  annotated,
  claim,
  deployment,
  merged,
  namespace,
  outcome,
  podOf,
  ready,
  replicaSetOf,
  resourceQuota,
  rollingUpdate,
  scaledTo,
  withPod,
  world,
} from "../../support/fixtures.js";
import { by, cpu, crashing, neighbour, pending, rollout, STRICT, unbound, volume } from "./rollout.js";

const RULE = "unready-successor";
const DESIRED = "deployment.kubernetes.io/desired-replicas";
const minReady = (availableReplicas) => ({
  spec: { minReadySeconds: 10 },
  status: { readyReplicas: 1, availableReplicas },
});
const failure = (message) => ({ status: { conditions: [{ type: "ReplicaFailure", status: "True", message }] } });

test.each([
  ["the new pod crashes", {}, 0, ["deny"]],
  ["the new ReplicaSet wants no pod yet", { newSet: { spec: { replicas: 0 } }, newPod: null }, 0, ["deny"]],
  ["the new ReplicaSet has a ready pod", { newSet: { status: { readyReplicas: 1 } } }, 0, []],
  ["the new pod is ready ahead of the status", { newPod: { nodeName: "a" } }, 0, ["deny"]],
  ["the new pod is ready, and not yet available", { newSet: minReady(0), newPod: { nodeName: "a" } }, 0, ["deny"]],
  ["the new pod is available", { newSet: minReady(1), newPod: { nodeName: "a" } }, 0, []],
  ["a ready pod remains", {}, 1, []],
  ["a ready pod remains, and the Deployment is strict", { annotations: STRICT }, 1, ["deny"]],
  ["a ready pod remains, and the namespace is strict", { objects: [namespace(STRICT)] }, 1, ["deny"]],
  ["maxSurge is 0", { max: 2 }, 0, []],
  ["the strategy is Recreate", { options: { spec: { strategy: { type: "Recreate" } } } }, 0, []],
  ["the pods share a single-writer volume", { options: volume, objects: [claim("data", "ReadWriteOnce")] }, 0, []],
  [
    "the pods share a volume that many can write",
    { options: volume, objects: [claim("data", "ReadWriteMany")] },
    0,
    ["deny"],
  ],
  ["the new pod needs the old pods' room", { options: cpu("2"), newPod: pending }, 0, []],
  ["the new pod fits no node", { next: cpu("5"), newPod: pending }, 0, ["deny"]],
  [
    "another workload holds the room",
    { options: cpu("100m"), next: cpu("2"), newPod: pending, objects: [neighbour] },
    0,
    ["deny"],
  ],
  [
    "the old pods hold the quota",
    {
      newSet: failure("exceeded quota"),
      newPod: null,
      objects: [resourceQuota({ pods: "2" }, { used: { pods: "2" } })],
    },
    0,
    [],
  ],
  ["the new pods are refused for good", { newSet: failure("violates PodSecurity"), newPod: null }, 0, ["deny"]],
])("where %s", async (_, setting, to, actions) =>
  expect(await outcome(rollout(setting).step(to), RULE)).toEqual(actions),
);

test("a step waits for the status to count a pod that is ready already", async () => {
  const { cluster, step, fresh } = rollout({ newPod: { nodeName: "a" } });
  const verdict = step(0);
  setTimeout(() => cluster.cluster.add(ready(fresh)));
  expect(await outcome(verdict, RULE)).toEqual([]);
});

const MAKES_ROOM = { options: cpu("2"), newPod: pending };

test.each([
  ["makes room", MAKES_ROOM],
  ["follows a ready new pod", { newSet: { status: { readyReplicas: 1 } } }],
  ["has no surge", { max: 2 }],
])("a step that %s is refused only after a scale to just the new ReplicaSet's size", async (_, setting) => {
  const after = (rescaled) => outcome(rollout({ ...setting, rescaled }).step(0), RULE);
  expect([await after(1), await after(2), await after(3)]).toEqual([["deny"], [], []]);
});

test("a step that has waited meets a scale that the cache has yet to see, even if a new pod is ready by then", async () => {
  const { cluster, step, web, fresh } = rollout({ next: { pod: { schedulerName: "other" } }, newPod: unbound });
  const [read, live] = [cluster.cluster.read, world([scaledTo(web, 1)]).cluster];
  cluster.cluster.read = (query) => (query.kind === "Deployment" ? live.read(query) : read(query));
  const verdict = step(0);
  cluster.cluster.add(ready(fresh));
  expect((await verdict).findings).toMatchObject([{ action: "deny", message: expect.stringMatching(/scaled to 1/) }]);
});

test.each([
  [{}, true],
  [{ mode: "warn" }, false],
  [{ rules: { [RULE]: "warn" } }, false],
])("under %j, whether a step waits for another scheduler is %s", async (config, waits) => {
  const { cluster, step } = rollout({ next: { pod: { schedulerName: "other" } }, newPod: unbound, config });
  await step(0);
  expect(cluster.reads.filter(({ kind }) => kind === "Pod").length > 1).toBe(waits);
});

test("the steps of a healthy rollout cost no read", async () => {
  const options = { spec: rollingUpdate(1, 1) };
  const [budgeted, finished] = [rollout(), rollout({ options, newSet: { status: { readyReplicas: 1 } } })];
  await Promise.all([budgeted.step(1), finished.step(0)]);
  expect([...budgeted.cluster.reads, ...finished.cluster.reads]).toEqual([]);
});

test.each([
  ["has seen the failing release", "crash", 1],
  ["has yet to see it", "v2", "100%"],
])("the second of two sets that one sync empties is kept, where a lagging cache %s", async (_, tag, maxUnavailable) => {
  const { cluster, step, web, old, fresh } = rollout({ options: { spec: rollingUpdate(1, maxUnavailable) } });
  const failing = withPod(web, { tag: "crash" });
  const live = world([
    failing,
    old,
    scaledTo(ready(fresh), 0),
    replicaSetOf(failing, "bad", { replicas: 0, revision: 3 }),
  ]);
  for (const cached of [withPod(web, { tag }), ready(fresh)]) cluster.cluster.add(cached);
  cluster.cluster.read = live.cluster.read;
  expect(await outcome(step(0), RULE)).toEqual(["deny"]);
});

test("an override counts on the Deployment, and not as a copy on its ReplicaSet", async () => {
  const override = {
    "rollguard.dev/allow": RULE,
    "rollguard.dev/allow-until": "2030-01-01T13:00:00Z",
    "rollguard.dev/allow-reason": "lock",
  };
  expect(await outcome(rollout({ annotations: override }).step(0), RULE)).toEqual(["warn"]);
  const { cluster, old } = rollout();
  const verdict = await cluster.update(annotated(old, override), annotated(scaledTo(old, 0), override), by);
  expect(verdict.findings[0].action).toBe("deny");
  expect(verdict.overrideHint).toContain("annotate --overwrite deployment/web ");
});

test("a resize is never refused, and keeps the last ready pod in enforce mode only", async () => {
  const resize = async (objects, desired = "1") => {
    const { cluster, old } = rollout({ objects });
    const after = annotated(scaledTo(old, 0), { [DESIRED]: desired });
    expect(await outcome(cluster.update(old, after, by))).toEqual([]);
    return (await cluster.mutate(old, after, by)).object.spec.replicas;
  };
  expect(await resize([])).toBe(1);
  expect(await resize([], "0")).toBe(0);
  expect(await resize([namespace({ "rollguard.dev/mode": "warn" })])).toBe(0);
});

test.each([
  ["with an available pod", {}, [], true],
  ["that carries another's note", { metadata: { annotations: { "rollguard.dev/served": "web-other" } } }, [], true],
  ["with no available pod", { status: { readyReplicas: 0 } }, [], false],
  ["in audit mode", {}, [namespace({ "rollguard.dev/mode": "audit" })], false],
])("emptying a ReplicaSet %s notes that it served", async (_, patch, objects, isNoted) => {
  const { cluster, old } = rollout({ objects });
  const before = merged(old, patch);
  const { object, verdict } = await cluster.mutate(before, annotated(scaledTo(before, 0), { [DESIRED]: "0" }), by);
  expect(object?.metadata.annotations["rollguard.dev/served"]).toBe(isNoted ? old.metadata.name : undefined);
  expect(verdict.findings).toEqual([]);
});

test("the suggested rollback names the revision that serves", async () => {
  const { cluster, step } = rollout();
  const undo = "kubectl -n default rollout undo deployment/web --to-revision=1";
  expect((await step(0)).findings[0].fix).toContain(undo);
  const web = deployment("web", { spec: rollingUpdate(1, "100%"), tag: "v2" });
  expect((await cluster.update(web, scaledTo(web, 1))).findings[0].fix).toContain(undo);
});

test("a person who empties the newest ReplicaSet is sent to the Deployment, and not back to a broken one", async () => {
  const [first, web] = [deployment("web"), deployment("web", { tag: "v2" })];
  const broken = replicaSetOf(first, "old", { replicas: 1 });
  const serving = replicaSetOf(web, "new", { replicas: 2, readyReplicas: 2, revision: 2 });
  const { findings } = await world([web, broken, serving]).update(serving, scaledTo(serving, 0));
  expect(findings[0].fix).toBe("Scale its Deployment instead: kubectl -n default scale deployment/web --replicas=0");
});

const mounting = (source, readOnly = false) => ({
  container: { volumeMounts: [{ name: "data", mountPath: "/data", readOnly }] },
  pod: { volumes: [{ name: "data", ...source }] },
});
const HOST_PATH = { hostPath: { path: "/srv/data" } };

test.for([
  ["a hostPath", mounting(HOST_PATH), {}, []],
  ["a claim that many can write", mounting({ persistentVolumeClaim: { claimName: "data" } }), {}, []],
  ["an NFS export", mounting({ nfs: { server: "files", path: "/" } }), {}, []],
  ["the host's network", { pod: { hostNetwork: true } }, {}, []],
  ["a fixed address", {}, { "cni.projectcalico.org/ipAddrs": '["10.0.0.5"]' }, []],
  [
    "a Multus network with a fixed address",
    {},
    { "k8s.v1.cni.cncf.io/networks": '[{"name":"lan","ips":["10.0.0.5"]}]' },
    [],
  ],
  ["a Multus network", {}, { "k8s.v1.cni.cncf.io/networks": "lan" }, ["deny"]],
  ["a hostPath that they only read", mounting(HOST_PATH, true), {}, ["deny"]],
  ["an emptyDir", mounting({ emptyDir: {} }), {}, ["deny"]],
])("the only pod and its crashing successor have %s", async ([, options, annotations, actions]) => {
  const step = (replicas) => {
    const plain = deployment("web", { ...options, replicas, spec: rollingUpdate(1, "100%") });
    const first = merged(plain, { spec: { template: { metadata: { annotations } } } });
    const web = withPod(first, { ...options, tag: "v2" });
    const old = replicaSetOf(first, "old", { replicas, readyReplicas: replicas });
    const fresh = replicaSetOf(web, "new", { replicas: 1, revision: 2 });
    const cluster = world([web, old, fresh, podOf(fresh, "new-1", crashing), claim("data", "ReadWriteMany")]);
    return outcome(cluster.update(old, scaledTo(old, 0), by), RULE);
  };
  expect(await step(1)).toEqual(actions);
  expect(await step(2)).toEqual(["deny"]);
});
