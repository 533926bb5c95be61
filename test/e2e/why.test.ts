import { afterAll, expect } from "vitest";
import {
  allowed,
  deployment,
  eventually,
  manifest,
  pod,
  ROLLGUARD,
  rollingUpdate,
  run,
  service,
  until,
  workload,
} from "../harness/index.js";
import { clusterTest } from "../harness/vitest.js";
import { ChartRelease } from "./support/chart.js";
import { assertOnCall } from "./support/on-call.js";
import { paste } from "./support/paste.js";

const config = { loosen: { groups: ["system:masters"] } };
const MISTAKE = { limits: { memory: "128m" } };
let release: ChartRelease;
let replicas = [];

const test = clusterTest({
  guard: false,
  async setup(cluster) {
    release = await ChartRelease.install(cluster, { config, scan: { intervalSeconds: 1 } });
    replicas = await release.startReplicas(2);
    const isCalled = async () => (await cli(cluster, ["doctor", "-n", "default"])).code === 0;
    await until("the API server to call rollguard", isCalled, 60_000);
  },
});
afterAll(() => release?.route.stop());

function cli(cluster, args, kubeconfig = cluster.kubeconfig) {
  return run(process.execPath, [ROLLGUARD, ...args, `--kubeconfig=${kubeconfig}`]);
}

const status = async (cluster, ns) => JSON.parse((await cli(cluster, ["status", "-n", ns.name, "-o", "json"])).stdout);

/** The output of `why`, once it matches. */
async function explained(cluster, ns, target, pattern, kubeconfig = undefined, code = 1) {
  let said = { code: 0, stdout: "", stderr: "" };
  await eventually(async () => {
    said = await cli(cluster, ["why", target, "-n", ns.name], kubeconfig);
    expect(said.stdout + said.stderr).toMatch(pattern);
  });
  expect(said.code).toBe(code);
  return said.stdout;
}

async function hold(ns) {
  const web = await ns.run(deployment("web", { replicas: 1, spec: rollingUpdate(1, 1) }));
  await allowed(ns.release(web, { tag: "crash" }));
}

test.concurrent("a held rollout is listed, counted, explained from a snapshot too, and rolled back by the command", async ({
  cluster,
  ns,
}) => {
  await hold(ns);
  const said = await explained(cluster, ns, "deploy/web", /CrashLoopBackOff.*held by rollguard/s);
  expect((await status(cluster, ns)).held).toMatchObject([{ kind: "Deployment", name: "web", ready: 1 }]);
  await eventually(async () => expect(await replicas[0].metric("rollguard_held_rollouts")).toBeGreaterThan(0));

  const file = cluster.writeFile(`${ns.name}.json`, (await cli(cluster, ["snapshot"])).stdout);
  const offline = await run(process.execPath, [ROLLGUARD, "why", "deploy/web", "-n", ns.name, "--state", file]);
  expect(offline.stdout).toMatch(/CrashLoopBackOff.*held by rollguard/s);

  await paste(cluster, said, /kubectl -n \S+ rollout undo.*/);
  await ns.untilRolledOut(1, "v1");
  await eventually(async () => expect((await cli(cluster, ["why", "deploy/web", "-n", ns.name])).code).toBe(0));
});

test.concurrent("the override that `why` gives lets the held step through", async ({ cluster, ns }) => {
  await hold(ns);
  const said = await explained(cluster, ns, "deploy/web", /allow=/);
  await paste(cluster, said.replace(/allow-reason=[^']*/, "allow-reason=a drill"), /kubectl -n \S+ annotate.*/);
  await ns.untilReady(0);
  await eventually(async () => {
    expect(await status(cluster, ns)).toMatchObject({
      held: [],
      down: [{ name: "web" }],
      overrides: [{ name: "web" }],
    });
  });
});

test.concurrent("a tenant learns what it may, an administrator who holds the room, and the patch works", async ({
  cluster,
  ns,
}) => {
  const pool = await ns.pool({ cpu: "4" });
  const web = await ns.run(deployment("web", { replicas: 1, requests: { cpu: "1" }, pod: pool }));
  const others = await cluster.sandbox();
  await others.add(pod("other", { requests: { cpu: "2500m" }, pod: { ...pool, nodeName: `${ns.name}-0` } }));
  await allowed(ns.release(web));
  const said = await explained(cluster, ns, "deploy/web", new RegExp(`500m of 4 free.*${others.name}/other`));

  await ns.add(manifest("ServiceAccount", "tenant"));
  const rules = [
    { apiGroups: ["apps"], resources: ["deployments", "replicasets"], verbs: ["get", "list"] },
    { apiGroups: [""], resources: ["pods"], verbs: ["get", "list"] },
  ];
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1" };
  await ns.add(manifest("Role", "reader", { ...rbac, rules }));
  const subjects = [{ kind: "ServiceAccount", name: "tenant", namespace: ns.name }];
  await ns.add(manifest("RoleBinding", "reader", { ...rbac, roleRef: { kind: "Role", name: "reader" }, subjects }));
  const tenant = await cluster.kubeconfigForAccount(ns.name, "tenant");
  await explained(cluster, ns, "deploy/web", /Insufficient cpu.*Not seen: .*nodes.*Config: the defaults/s, tenant);
  const ofTenant = await cli(cluster, ["status", "-n", ns.name], tenant);
  expect([ofTenant.code, ofTenant.stdout]).toEqual([0, expect.stringContaining("Not seen: what was let through")]);
  for (const args of [["status"], ["why", "sts/db", "-n", ns.name], ["why", "deploy/absent", "-n", ns.name]]) {
    expect(await cli(cluster, args, tenant)).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(/^.+\n$/),
    });
  }

  await paste(cluster, said, /kubectl -n \S+ patch.*/);
  await ns.untilRolledOut(1);
});

test.concurrent("a StatefulSet's failed update is undone by one command", async ({ cluster, ns }) => {
  const db = await ns.run(workload("StatefulSet", "db", { replicas: 2 }));
  await allowed(ns.release(db, { tag: "nopull" }));
  const said = await explained(
    cluster,
    ns,
    "sts/db",
    /db-1 is not started: ImagePullBackOff.*not found.*db-1 is not ready/s,
  );
  await paste(cluster, said, /kubectl -n \S+ rollout undo.*/);
  await ns.untilRolledOut(2, "v1");
});

test.concurrent("after two bad releases under Recreate, the cure goes to the one that served", async ({
  cluster,
  ns,
}) => {
  const web = await ns.run(deployment("web", { replicas: 1, spec: { strategy: { type: "Recreate" } } }));
  await ns.add(service("web", { app: "web" }));
  expect(await assertOnCall(cluster, ns.name)).toBe("well");
  for (const tag of ["crash", "oom"]) {
    await allowed(ns.release(web, { tag }));
    await until("its pod", async () => (await ns.pods(tag)).some(({ status }) => status.phase === "Running"));
  }
  await explained(cluster, ns, "svc/web", /no ready endpoint.*OOMKilled.*--to-revision=1/s);
  expect(await assertOnCall(cluster, ns.name)).toBe("cured");
});

test.concurrent("a dark Service and a stalled rollout are listed, counted, audited and cured", async ({
  cluster,
  ns,
}) => {
  const web = await ns.run(deployment("web", { replicas: 4 }));
  await ns.add(service("shop", { app: "wbe" }));
  await allowed(ns.release(web, { tag: "crash" }));
  await eventually(async () => {
    expect(await status(cluster, ns)).toMatchObject({
      noEndpoints: [{ name: "shop" }],
      stalled: [{ ready: 3, wanted: 4 }],
    });
    for (const gauge of ["rollguard_services_without_endpoints", "rollguard_stalled_rollouts"])
      expect(await replicas[0].metric(gauge)).toBeGreaterThan(0);
  });
  expect((await cli(cluster, ["audit", "--cluster", "-n", ns.name])).stdout).toContain(
    "Service shop has no ready endpoint",
  );
  for (const outcome of ["cured", "cured", "well"]) expect(await assertOnCall(cluster, ns.name)).toBe(outcome);
});

test.concurrent("status gives the command that finishes a delete which Helm would forget", async ({ cluster, ns }) => {
  const metadata = { annotations: { "meta.helm.sh/release-name": "shop" } };
  const colour = (color, tag) => deployment(`web-${color}`, { labels: { app: "web", color }, metadata, tag });
  const blue = await ns.run(colour("blue", "v1"));
  const green = await ns.add(colour("green", "crash"));
  await explained(cluster, ns, "deploy/web-green", /CrashLoopBackOff/);
  expect((await ns.delete(blue)).ok).toBe(false);
  await allowed(ns.release(green, { tag: "v2" }));
  await ns.untilReady(2, "v2");
  await paste(cluster, (await cli(cluster, ["status", "-n", ns.name])).stdout);
  expect((await status(cluster, ns)).refusedDeletes).toEqual([]);
});

test.concurrent("refusals that only an Event records are found", async ({ cluster, ns }) => {
  // The quota is full from its first count, which a recount beside a pod's creation cannot undo.
  const db = await ns.run(workload("StatefulSet", "db", { replicas: 1 }));
  await ns.quota("small", { hard: { pods: "1", "count/replicasets.apps": "0" } });
  await allowed(ns.scale(db, 2));
  await explained(cluster, ns, "sts/db", /pod is refused: exceeded quota: small/);
  await ns.add(deployment("web"));
  await explained(cluster, ns, "deploy/web", /ReplicaSet is refused: exceeded quota: small/);
});

test.concurrent("a Deployment whose controller is stuck in an old scale rolls out after the command", async ({
  cluster,
  ns,
}) => {
  const web = await ns.run(deployment("web", { replicas: 1 }));
  const [set] = await ns.list("ReplicaSet");
  await allowed(ns.patch(set, { metadata: { annotations: { "deployment.kubernetes.io/desired-replicas": "2" } } }));
  await explained(cluster, ns, "deploy/web", /rolls out no change/, undefined, 0);
  await allowed(ns.release(web, { tag: "v2" }));
  const said = await explained(cluster, ns, "deploy/web", /Correct the annotation:/);
  expect(await ns.pods("v2")).toEqual([]);
  await paste(cluster, said);
  await ns.untilRolledOut(1, "v2");
});

test.concurrent("what a mode let through outlasts an upgrade, and omits dry runs", async ({ cluster, ns }) => {
  await ns.label({ "rollguard.dev/mode": "warn" });
  await allowed(ns.create(deployment("tried", MISTAKE), { dryRun: true }));
  for (const user of ["alice", "bob"]) await allowed(ns.create(deployment(user, MISTAKE), { as: user }));
  const letThrough = async () =>
    (await status(cluster, ns)).wouldDeny.map(({ name, user }) => `${name} ${user}`).sort();
  await eventually(async () => expect(await letThrough()).toEqual(["alice alice", "bob bob"]));
  await release.upgrade({ replicas: 3 });
  expect(await letThrough()).toEqual(["alice alice", "bob bob"]);
  expect((await status(cluster, ns)).loosened).toMatchObject([{ name: ns.name, mode: "warn" }]);
});

test.concurrent("doctor says that the cluster is fixed and Secrets go unchecked, and names a tool that loosen lacks", async ({
  cluster,
  ns,
}) => {
  await ns.add(manifest("ServiceAccount", "velero"));
  const { code, stdout } = await cli(cluster, ["doctor", "-n", ns.name]);
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(new RegExp(`as fixed.*Secrets go unchecked.*${ns.name}:velero`, "s")),
  ]);
});
