import { expect, test } from "vitest";
import { DEFAULT_POLICY } from "../../src/config/policy.js";
import { explain } from "../../src/diagnose/why/why.js";
import { toMeta } from "../../src/kube/meta.js";
import {
  annotated,
  createdAt,
  deployment,
  manifest,
  merged,
  node,
  podOf,
  replicaSetOf,
  resourceQuota,
  rollingUpdate,
  service,
  unschedulable,
  withPod,
  workload,
} from "../support/fixtures.js";
import { database, members, PARALLEL, revision } from "../support/statefulsets.js";
import { sourceOf, waiting, why } from "./support.js";

const undo = (target, number) => `kubectl -n default rollout undo ${target} --to-revision=${number}`;
const HELM = { annotations: { "meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "apps" } };

/** A Deployment under Recreate whose last release fails. Each release has its pod options, and the name in its note. */
function history(releases, { status = waiting("CrashLoopBackOff"), metadata } = {}) {
  const versions = releases.map(({ served, ...options }, index) =>
    deployment("web", {
      replicas: 1,
      tag: `v${index + 1}`,
      spec: { strategy: { type: "Recreate" } },
      metadata,
      ...options,
    }),
  );
  const sets = versions.map((version, index) => {
    const set = replicaSetOf(version, `r${index + 1}`, {
      replicas: Number(index === releases.length - 1),
      revision: index + 1,
    });
    return releases[index].served ? annotated(set, { "rollguard.dev/served": releases[index].served }) : set;
  });
  return [versions.at(-1), ...sets, podOf(sets.at(-1), "web-1", { nodeName: "node-a", status })];
}
const SERVED = { served: "web-r1" };

test("after two bad releases, the rollback goes to the one that served", async () => {
  expect((await why(history([SERVED, {}, {}]))).cures).toEqual([undo("deployment/web", 1)]);
});

test("a note that was copied from another ReplicaSet counts for nothing", async () => {
  expect((await why(history([SERVED, SERVED, {}]))).cures).toEqual([undo("deployment/web", 1)]);
});

test("where no revision is known to have served, they are listed and none is offered", async () => {
  const { cures, text } = await why(history([{}, {}, {}]));
  expect([cures, text]).toEqual([[], expect.stringMatching(/cannot tell.*revisions 2 and 1.*rollout history/s)]);
});

test("a rollback that is under way is not told to roll back", async () => {
  const objects = history([SERVED, { served: "web-r2" }], { status: { phase: "Running" } });
  expect(await why(objects)).toMatchObject({ ids: ["not-ready"], cures: [] });
});

const needs = {
  container: { env: [{ name: "URL", valueFrom: { configMapKeyRef: { name: "settings", key: "url" } } }] },
};
test.each([
  [
    "the same image cannot be pulled",
    [
      { ...SERVED, tag: "gone" },
      { tag: "gone", requests: { cpu: "1" } },
    ],
    "ErrImagePull",
    /does not differ/,
  ],
  [
    "a key that both need is gone",
    [{ ...SERVED, ...needs }, needs],
    "CreateContainerConfigError",
    /settings lacks the key url/,
  ],
  ["its pod fits no node any more", [{ ...SERVED, requests: { cpu: "8" } }, {}], "CrashLoopBackOff", /cpu 8/],
])("no rollback is offered where %s", async (_, releases, reason, words) => {
  const around = [manifest("ConfigMap", "settings", { data: {} }), node("node-a", { cpu: "4" })];
  const { cures, text } = await why([...history(releases, { status: waiting(reason) }), ...around]);
  expect(cures.filter((cure) => cure.includes("undo"))).toEqual([]);
  expect(text.split("\n").find((line) => line.includes("revision 1 would not help"))).toMatch(words);
});

test.each([
  ["has room for them", "1", 1, true],
  ["lacks the room too", "1500m", 1, false],
  ["lacks the room too, but is the only one that runs", "1500m", 0, true],
])(
  "a release that raised the replicas and lacks room, where the earlier revision %s",
  async (_, cpu, runs, isOffered) => {
    const first = deployment("web", { replicas: 3, requests: { cpu }, spec: rollingUpdate(1, 1) });
    const web = withPod(first, { tag: "v2", requests: { cpu: "2" } });
    const old = replicaSetOf(first, "old", { replicas: 1, readyReplicas: 1 });
    const set = replicaSetOf(web, "new", { replicas: runs + 1, readyReplicas: runs, revision: 2 });
    const pods = [old, ...(runs ? [set] : [])].map((each, index) => podOf(each, `web-${index}`, { nodeName: "a" }));
    const pending = podOf(set, "web-2", { status: unschedulable("Insufficient cpu") });
    const { cures, text } = await why([web, old, set, ...pods, pending, node("a", { cpu: "4" })]);
    expect(cures.includes(undo("deployment/web", 1))).toBe(isOffered);
    expect(/would not help. web wants 3 pods, but the eligible nodes can hold only 2/.test(text)).toBe(!isOffered);
  },
);

test("without Helm's records, its own rollback is the cure only where one upgrade back is the one that served", async () => {
  expect((await why(history([SERVED, {}], { metadata: HELM }))).cures).toEqual(["helm -n apps rollback shop"]);
  const { cures, text } = await why(history([SERVED, {}, {}], { metadata: HELM }));
  expect([cures, text]).toEqual([[], expect.stringContaining("helm -n apps history shop")]);
});

test.for([
  ["the last one went through", ["superseded", "deployed"], 1],
  ["the failing one was refused twice", ["deployed", "failed", "failed"], 1],
  ["an earlier one was refused", ["superseded", "superseded", "failed", "deployed"], 2],
])("Helm's records give the upgrade to go back to, where %s", async ([, statuses, number]) => {
  const objects = history([SERVED, {}], { metadata: HELM }).map((each, index) => createdAt(each, index * 10));
  const isFailedLater = (index) => statuses[0] === "deployed" && index === 2;
  const record = (name, status, index) =>
    toMeta(
      createdAt({ metadata: { labels: { name, status, version: `${index + 1}` } } }, isFailedLater(index) ? 25 : 15),
    );
  const records = [...statuses.map((status, index) => record("shop", status, index)), record("other", "deployed", 8)];
  const asked = [];
  const source = { ...(await sourceOf(objects)), secretsLabelled: async (...query) => asked.push(query) && records };
  const { causes } = await explain(source, DEFAULT_POLICY, { kind: "Deployment", namespace: "default", name: "web" });
  expect(causes[0].waysOut[0].command).toBe(`helm -n apps rollback shop ${number}`);
  expect(asked).toEqual([["owner=helm", "apps"]]);
});

test("under Helm, an account that the earlier template lacks is removed first, since the rollback would leave it", async () => {
  const { cures } = await why(history([SERVED, { pod: { serviceAccountName: "runner" } }], { metadata: HELM }));
  expect(cures[0]).toBe(
    `kubectl -n default patch deployment/web --patch '{"spec":{"template":{"spec":{"serviceAccountName":null,"serviceAccount":null}}}}'; helm -n apps rollback shop`,
  );
});

test.for([
  ["label", { build: "b" }, 8080, `{"selector":{"build":"a","app":"web"}}`],
  ["port", {}, 9090, `{"ports":[{"port":80,"targetPort":8080}]}`],
])("a Service that has followed the failed revision's %s is pointed back", async ([, selector, targetPort, spec]) => {
  const on = (containerPort) => ({ container: { ports: [{ containerPort }] } });
  const objects = history([{ ...SERVED, ...on(8080) }, on(targetPort)]).map((each, index) =>
    each.kind === "Pod"
      ? merged(each, { metadata: { labels: { build: "b" } } })
      : merged(each, { spec: { template: { metadata: { labels: { build: index === 1 ? "a" : "b" } } } } }),
  );
  const front = merged(service("web", { app: "web", ...selector }), { spec: { ports: [{ port: 80, targetPort }] } });
  expect((await why([front, ...objects])).cures).toEqual([
    `${undo("deployment/web", 1)} && kubectl -n default patch service/web --patch '{"spec":${spec}}'`,
  ]);
});

test.for([
  ["300m", false],
  ["200m", true],
])("with %s of a quota used, a rollback to a larger pod is offered: %s", async ([used, isOffered]) => {
  const releases = [{ ...SERVED, requests: { cpu: "200m" } }, { requests: { cpu: "100m" } }];
  const quota = resourceQuota({ "requests.cpu": "300m" }, { used: { "requests.cpu": used } });
  const { cures, text } = await why([...history(releases), quota]);
  expect(cures).toEqual(isOffered ? [undo("deployment/web", 1)] : []);
  expect(/others now use 200m of the 300m/.test(text.replace(/\s+/g, " "))).toBe(!isOffered);
});

const PENDING = { status: unschedulable("Insufficient cpu") };
const CRASHING = { nodeName: "a", status: waiting("CrashLoopBackOff") };
const AUTOSCALER = manifest("ConfigMap", "cluster-autoscaler-status", {}, { namespace: "kube-system" });
test.for([
  ["a larger pod", { requests: { cpu: "2" } }, PENDING, [], false],
  ["a larger pod than one that crashes", { requests: { cpu: "2" } }, CRASHING, [], false],
  ["a smaller pod that does not fit either", { requests: { cpu: "750m" } }, PENDING, [], false],
  ["a pod that fits", { requests: { cpu: "500m" } }, PENDING, [], true],
  ["a pod that may preempt", { requests: { cpu: "2" }, pod: { priorityClassName: "high" } }, PENDING, [], true],
  ["an autoscaler to add a node", { requests: { cpu: "2" } }, CRASHING, [AUTOSCALER], true],
])("others have filled the node, and the earlier revision has %s", async ([, earlier, failed, around, isOffered]) => {
  const [web, old, set] = history([{ ...SERVED, ...earlier }, { requests: { cpu: "1" } }]);
  const other = replicaSetOf(deployment("other", { requests: { cpu: "3500m" } }), "r1", { replicas: 1 });
  const pods = [podOf(set, "web-1", failed), podOf(other, "other-1", { nodeName: "a" })];
  const high = manifest("PriorityClass", "high", { value: 1000 });
  const { cures, text } = await why([web, old, set, ...pods, high, node("a", { cpu: "4" }), ...around]);
  expect(cures.includes(undo("deployment/web", 1))).toBe(isOffered);
  expect(/Others have taken its room.*other-1 \(3500m\)/s.test(text.replace(/\s+/g, " "))).toBe(!isOffered);
});

test.for([
  ["hold a node", { nodeName: "node-a", status: waiting("CrashLoopBackOff") }, true],
  ["have none either", { status: unschedulable("Insufficient cpu") }, false],
])("an earlier revision lacks room, and the failed one's pods %s", async ([, failed, isOffered]) => {
  const [web, old, set] = history([{ ...SERVED, requests: { cpu: "1" } }, {}]);
  const pods = [podOf(old, "web-0", { status: unschedulable("Insufficient cpu") }), podOf(set, "web-1", failed)];
  const { cures } = await why([web, old, set, ...pods]);
  expect(cures.includes(undo("deployment/web", 1))).toBe(isOffered);
});

test("a pod gets the rollback of its workload", async () => {
  const objects = history([SERVED, {}]).reverse();
  expect(await why(objects)).toMatchObject({ kind: "Pod", ids: ["crashing"], cures: [undo("deployment/web", 1)] });
});

const replaced = { apiVersion: "v1", reason: "SuccessfulDelete", involvedObject: { uid: "db" } };
test.each([
  [
    "still has ready pods",
    {},
    "v1 v1 v2!",
    [],
    `${undo("statefulset/db", 1)} && kubectl -n default delete pod --wait=false db-2`,
  ],
  [
    "the ordered controller replaced",
    {},
    "v2!",
    [replaced],
    `${undo("statefulset/db", 1)} && kubectl -n default delete pod --wait=false db-0`,
  ],
  ["somebody may have deleted while it failed", {}, "v2!", [], undefined],
  ["a parallel controller replaced, whatever it did", PARALLEL, "v2!", [replaced], undefined],
])("a StatefulSet's first revision, which %s", async (_, spec, states, events, cure) => {
  const status = { currentRevision: "db-v1", updateRevision: "db-v2", updatedReplicas: 1 };
  const set = merged(database({ ...spec, replicas: states.split(" ").length }, "v2"), {
    metadata: { uid: "db" },
    status,
  });
  const revisions = [createdAt(revision(set, "v1", 1), 1), createdAt(revision(set, "v2", 2), 2)];
  const objects = [set, ...revisions, ...members(set, states), ...events.map((event) => manifest("Event", "e", event))];
  expect((await why(objects)).cures[0]).toBe(cure);
});

test("under Flux, the delete of the failed revision's pod is a part of the rollback, and no cure of its own", async () => {
  const set = merged(database({ replicas: 2 }, "v2"), {
    metadata: { uid: "db", labels: { "kustomize.toolkit.fluxcd.io/name": "shop" } },
    status: { currentRevision: "db-v1", updateRevision: "db-v2", updatedReplicas: 1 },
  });
  const revisions = [createdAt(revision(set, "v1", 1), 1), createdAt(revision(set, "v2", 2), 2)];
  const { cures, text } = await why([set, ...revisions, ...members(set, "v1 v2!")]);
  expect([cures, text]).toEqual([[], expect.stringMatching(/Flux applies. Then delete .*: kubectl .* db-1/)]);
});

test("a DaemonSet goes back to the revision of its ready pods, past one that failed", async () => {
  const set = merged(workload("DaemonSet", "db", { tag: "v3" }), {
    status: { desiredNumberScheduled: 2, numberReady: 1, updatedNumberScheduled: 1 },
  });
  const podAt = (hash, status) =>
    podOf(set, `db-${hash}`, { nodeName: hash, labels: { "controller-revision-hash": hash }, status });
  const revisions = ["v1", "v2", "v3"].map((tag, index) => revision(set, tag, index + 1));
  const { cures } = await why([set, ...revisions, podAt("v1"), podAt("v3", waiting("CrashLoopBackOff"))]);
  expect(cures).toEqual([undo("daemonset/db", 1)]);
});
