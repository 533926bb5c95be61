// In each fault: no false denial, an answer inside the timeout, recovery with no restart, and a metric that shows it.
// Renewals and a stopped replica need the Service, and are in chart.test.ts.
import { expect } from "vitest";
import {
  Api,
  admitted,
  allowed,
  denied,
  deployment,
  eventually,
  Guard,
  manifest,
  node,
  objectPath,
  pod,
  until,
  warned,
} from "../harness/index.js";
import { clusterTest } from "../harness/vitest.js";
import { FaultyProxy } from "./support/faulty-proxy.js";
import { Replica } from "./support/replica.js";
import { review } from "./support/reviews.js";
import { GOOD, MISTAKEN } from "./support/traffic.js";

const test = clusterTest({ apiServerOnly: true, webhooks: { timeoutSeconds: 3 } });

async function behindProxy(cluster, onTestFinished) {
  const proxy = await FaultyProxy.start(cluster);
  const guard = await Guard.start(cluster, { kubeconfig: proxy.kubeconfig(), args: ["--scan-interval=0"] });
  onTestFinished(() => guard.stop().then(() => proxy.stop()));
  return { proxy, guard };
}

/** A pool with a node of 4 cores, which a node of 16 can join, and Deployments that only that pool takes. */
async function growingPool(cluster, ns) {
  const labels = { pool: ns.name };
  await cluster.api.create(node(`${ns.name}-small`, { labels }));
  return {
    grow: () => cluster.api.create(node(`${ns.name}-large`, { labels, cpu: "16" })),
    needing: (cpu) => deployment("web", { replicas: 1, requests: { cpu }, pod: { nodeSelector: labels } }),
  };
}

/** Two releases of one app, and the update that takes the old one to zero. */
async function handOver(ns, app, readySuccessors) {
  const release = async (version, readyReplicas) => {
    const added = await ns.add(deployment(`${app}-${version}`, { labels: { app, version } }));
    return ns.setStatus(added, { observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas });
  };
  const old = await release("v1", 2);
  await release("v2", readySuccessors);
  return [{ ...old, spec: { ...old.spec, replicas: 0 } }, old];
}

const onNodes = (answer) => (call) => (call.resource === "nodes" ? answer : undefined);

test.concurrent.for([
  ["a watch that is reset", "error", "reset", "hang"],
  ["a watch that expires with 410", "expired", "expire", "hang"],
  ["a watch refused with 403", "forbidden", "reset", 403],
  ["a watch refused with 429", "throttled", "reset", 429],
])("%s", async ([_, cause, breakWatch, answer], { cluster, ns, onTestFinished }) => {
  const { grow, needing } = await growingPool(cluster, ns);
  const { proxy, guard } = await behindProxy(cluster, onTestFinished);
  const ask = (object) => review(guard.http, ns.name, object);
  await eventually(() => denied(ask(needing("6")), "never-fits"));

  proxy.fault = onNodes(answer);
  await until("the fault to be counted", () => {
    proxy[breakWatch]("nodes");
    return guard.metric("rollguard_watch_faults_total", { kind: "Node", cause });
  });
  await grow();
  expect(await guard.metric("rollguard_cache_stale", { kind: "Node" })).toBe(1);
  await warned(ask(needing("6")), "never-fits", /the cache of Nodes is stale/);
  await denied(ask(MISTAKEN), "unit-mistake");
  expect(await guard.metric("rollguard_fail_open_total", { cause: "stale-cache" })).toBeGreaterThan(0);
  expect((await guard.http.request("GET", "/readyz")).ok).toBe(true);

  proxy.heal();
  await eventually(() => denied(ask(needing("32")), "never-fits"));
  await admitted(ask(needing("6")));
  expect(await guard.metric("rollguard_cache_stale")).toBe(0);
});

test.concurrent("a watch that goes silent", async ({ cluster, ns, onTestFinished }) => {
  const { grow, needing } = await growingPool(cluster, ns);
  const { proxy, guard } = await behindProxy(cluster, onTestFinished);
  const ask = (object) => review(guard.http, ns.name, object);

  proxy.silence("nodes");
  await grow();
  await until(
    "the silence to be noticed",
    () => guard.metric("rollguard_watch_faults_total", { cause: "silent" }),
    40_000,
  );
  await eventually(() => denied(ask(needing("32")), "never-fits"));
  await admitted(ask(needing("6")));
});

/** A node of 4 cores of which a neighbour holds 3, and an update that stops first and then needs 2. */
async function crowdedNode(cluster, ns) {
  const nodeSelector = { pool: ns.name };
  await cluster.api.create(node(ns.name, { labels: nodeSelector }));
  await ns.add(manifest("ServiceAccount", "neighbour"));
  const placed = { nodeName: ns.name, serviceAccountName: "neighbour", terminationGracePeriodSeconds: 0 };
  const neighbour = await ns.add(pod("neighbour", { requests: { cpu: "3" }, pod: placed }));
  const spec = { strategy: { type: "Recreate" } };
  const needing = (cpu) => deployment("web", { replicas: 1, requests: { cpu }, pod: { nodeSelector }, spec });
  const status = { observedGeneration: 1, replicas: 1, readyReplicas: 1, availableReplicas: 1 };
  return { neighbour, update: [needing("2"), { ...needing("500m"), status }] };
}

test.concurrent.for([
  ["is reset", "reset", "hang"],
  ["expires", "expire", 500],
  ["goes silent", "silence", undefined],
])("a ledger whose watch %s grounds no denial", async ([_, breakWatch, answer], { cluster, ns, onTestFinished }) => {
  const { neighbour, update } = await crowdedNode(cluster, ns);
  const { proxy, guard } = await behindProxy(cluster, onTestFinished);
  // Not a dry run, on which a neighbour's room is only a warning anyway.
  const ask = () => review(guard.http, ns.name, ...update, false);
  await eventually(() => denied(ask(), "never-fits"));

  proxy.fault = (call) => (call.resource === "pods" && !call.namespaced ? answer : undefined);
  await until("the watch to break", () => {
    proxy[breakWatch]("pods");
    return answer === undefined || guard.metric("rollguard_cache_stale", { kind: "Pod" });
  });
  await ns.delete(neighbour);
  await warned(ask(), "never-fits", /the cache of Pods is stale/);
  await denied(review(guard.http, ns.name, MISTAKEN), "unit-mistake");
  expect((await guard.http.request("GET", "/readyz")).ok).toBe(true);

  proxy.heal();
  await eventually(() => admitted(ask()), 40_000);
});

test.concurrent("a rule that throws", async ({ cluster, ns, onTestFinished }) => {
  const { certFile, keyFile, ca } = cluster.certificate;
  const replica = await Replica.start(cluster, [
    ...["--import=tsx", "test/e2e/support/serve-with-broken-rule.ts", "serve"],
    ...[`--kubeconfig=${cluster.kubeconfig}`, `--tls-cert=${certFile}`, `--tls-key=${keyFile}`],
  ]);
  onTestFinished(() => replica.process.stop());
  const http = new Api(`https://127.0.0.1:${replica.port}`, ca);
  const breaking = (object) => ({ ...object, metadata: { ...object.metadata, labels: { breaks: "yes" } } });

  await warned(review(http, ns.name, breaking(GOOD)), "broken", /a bug in a rule/);
  await denied(review(http, ns.name, breaking(MISTAKEN)), "unit-mistake");
  await admitted(review(http, ns.name, GOOD));
  expect(await replica.metric('rollguard_fail_open_total{cause="rule-error"}')).toBe(2);
});

test("live reads that hang", async ({ cluster, ns, onTestFinished }) => {
  const harmful = await handOver(ns, "shop", 0);
  const { proxy, guard } = await behindProxy(cluster, onTestFinished);
  const ask = (...objects) => review(guard.http, ns.name, ...objects);
  await eventually(() => denied(ask(...harmful), "unready-successor"));

  // Opens the connections, so that this process's handshakes are not timed.
  await Promise.all(Array.from({ length: 21 }, () => guard.http.must("GET", "/healthz")));
  proxy.fault = (call) => (call.namespaced && !call.watch ? "hang" : undefined);
  // More than the client has connections, so that some wait for one.
  const trim = [{ ...harmful[0], spec: { ...harmful[0].spec, replicas: 1 } }, harmful[1]];
  const hanging = Array.from({ length: 20 }, () => warned(ask(...trim), "unready-successor", /took too long/));
  await Promise.all([...hanging, denied(ask(...harmful), "unready-successor"), admitted(ask(GOOD))]);
  expect(await guard.metric("rollguard_cache_verdicts_total")).toBe(1);
  expect(await guard.metric("rollguard_fail_open_total", { cause: "read-timeout" })).toBeGreaterThanOrEqual(20);

  // The hung calls stay unanswered: rollguard must have given up their connections by itself.
  proxy.fault = undefined;
  await eventually(() => denied(ask(...trim), "unready-successor"), 10_000);
});

test.concurrent.for([429, 503, "reset"])("reads that meet %s", async (fault, { cluster, ns, onTestFinished }) => {
  const harmful = await handOver(ns, "shop", 0);
  const { proxy, guard } = await behindProxy(cluster, onTestFinished);
  const ask = () => review(guard.http, ns.name, ...harmful);
  proxy.fault = ({ watch }) => (watch ? undefined : fault);
  await denied(ask(), "unready-successor");

  // The successor gets ready, and the cache does not hear of it.
  await eventually(async () => {
    proxy.silence("deployments");
    await ns.setStatus(deployment("shop-v2"), { readyReplicas: 2, replicas: 2, updatedReplicas: 1 });
    await allowed(ask());
  });
});

test("a node that joins while the watch is silent is not held against a pod", async ({
  cluster,
  ns,
  onTestFinished,
}) => {
  const { grow, needing } = await growingPool(cluster, ns);
  const { proxy, guard } = await behindProxy(cluster, onTestFinished);
  proxy.silence("nodes");
  await grow();
  await warned(review(guard.http, ns.name, needing("6")), "never-fits", /stale/);
});

test("1,000 reviews at once", async ({ cluster, guard, ns, onTestFinished }) => {
  const harmless = await handOver(ns, "shop", 2);
  const kinds = [
    (client) => admitted(review(client, ns.name, GOOD)),
    (client) => denied(review(client, ns.name, MISTAKEN), "unit-mistake"),
    (client) => allowed(review(client, ns.name, ...harmless)),
  ];
  // Each client keeps 250 connections. They are opened first, or this process's own handshakes would be what is timed.
  const clients = Array.from({ length: 4 }, () => new Api(guard.url, cluster.certificate.ca));
  onTestFinished(() => {
    for (const client of clients) client.close();
  });
  const atOnce = (send) => Promise.all(Array.from({ length: 1000 }, (_, i) => send(clients[i % 4], i)));
  await atOnce((client) => client.must("GET", "/healthz"));
  const before = await guard.metric("rollguard_reviews_total");

  await atOnce((client, i) => kinds[i % kinds.length](client));
  expect((await guard.metric("rollguard_reviews_total")) - before).toBe(1000);
  await eventually(() => admitted(review(guard.http, ns.name, ...harmless)));
});

test("the API server killed and restarted", async ({ cluster, guard, ns }) => {
  const { grow, needing } = await growingPool(cluster, ns);
  const harmful = await handOver(ns, "shop", 0);
  const ask = (...objects) => review(guard.http, ns.name, ...objects);
  await eventually(() => denied(ns.create(needing("6"), { dryRun: true }), "never-fits"));

  await cluster.killApiServer();
  await until("the cache to be stale", () => guard.metric("rollguard_cache_stale", { kind: "Node" }));
  await admitted(ask(GOOD));
  await warned(ask(needing("6")), "never-fits", /Allowed without a full check/);
  await warned(ask(...harmful), "unready-successor", /Allowed without a full check/);

  await cluster.startApiServer();
  await grow();
  await allowed(ns.create(needing("6"), { dryRun: true }));
  await until("the cache to be fresh", async () => (await guard.metric("rollguard_cache_stale")) === 0);
  await eventually(() => admitted(ns.create(needing("6"), { dryRun: true })));
  await denied(ns.create(needing("32"), { dryRun: true }), "never-fits");
  await denied(ns.scale(harmful[1], 0), "unready-successor");
});

test("a node that leaves is no sign of a silent watch", async ({ cluster, guard, ns }) => {
  const { needing } = await growingPool(cluster, ns);
  const spares = await Promise.all([1, 2, 3, 4, 5].map((each) => cluster.api.create(node(`${ns.name}-spare-${each}`))));
  const isDenied = () => denied(review(guard.http, ns.name, needing("6")), "never-fits");
  await eventually(isDenied);
  for (const spare of spares) {
    await cluster.api.request("DELETE", objectPath(spare));
    await isDenied();
  }
});
