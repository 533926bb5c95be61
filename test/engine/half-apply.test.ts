import { describe, expect, test } from "vitest";
import {
  annotated,
  createdAt,
  decided,
  deployment,
  limitRange,
  manifest,
  merged,
  namespace,
  podOf,
  ready,
  service,
  withPod,
  workload,
  world,
} from "../support/fixtures.js";
import { ROUTES } from "../support/routes.js";
import { front, labelled, port, renumbered, route, running, STARTING, STRICT, v1, v2 } from "./apply-support.js";

describe("a Service or route that follows pods which are leaving", () => {
  const midway = [v2, ...running(v1, "a"), ...running(v2, "b", STARTING)];

  test.for([[[]], [[namespace(STRICT)]]])("is let through, beside %j", async ([more]) => {
    const cluster = world([...midway, front("a"), front("b", "http", "next"), ...more]);
    expect(await decided(cluster.update(front("a"), front("b")))).toEqual(["service-cutover warn half-an-apply"]);
    const [from, to] = [ROUTES.Ingress({ web: 1 }), ROUTES.Ingress({ next: 1 })];
    expect(await decided(cluster.update(from, to))).toEqual(["service-cutover warn half-an-apply"]);
  });

  test("is denied while the rollout is paused, since the old pods stay", async () => {
    const paused = merged(v2, { spec: { paused: true } });
    const verdict = world([...midway, paused]).update(front("a"), front("b"));
    expect(await decided(verdict)).toEqual(["service-cutover deny"]);
  });

  test("is denied where the label is one that an operator gives to running pods", async () => {
    const [set] = running(v1, "a");
    const pods = ["primary", "replica"].map((role) =>
      podOf(set, role, { labels: { role }, status: role === "primary" ? undefined : STARTING }),
    );
    const to = (role) => service("web", { app: "web", role });
    const verdict = world([v1, set, ...pods]).update(to("primary"), to("replica"));
    expect(await decided(verdict)).toEqual(["service-cutover deny"]);
  });
});

describe("a template whose fault another write could lift", () => {
  const needing = (workload, container = port("http")) =>
    withPod(workload, { container: { ...container, envFrom: [{ configMapRef: { name: "later" } }] } });
  const missing = async (svc, after) =>
    (await decided(world([v1, ...running(v1, "a"), svc, manifest("ConfigMap", "other")]).update(v1, after))).filter(
      (each) => /^missing/.test(each),
    );

  test.for([
    ["a label, after its Service", front("b"), needing(v2)],
    ["a label, before its Service", front("a"), needing(v2)],
    ["a port's name, after its Service", front("a", "web"), needing(v1, port("web"))],
    ["a port's name, before its Service", front("a"), needing(v1, port("web"))],
    ["a port's number", front("a", 9090), needing(v1, port("http", 9090))],
  ])("only warns where it moves %s", async ([, svc, after]) => {
    expect(await missing(svc, after)).toEqual(["missing-reference warn half-an-apply"]);
  });

  test.for([
    ["nothing", needing(v1)],
    ["a label that no Service uses", needing(labelled(v1, { team: "edge" }))],
    ["the number of a port that the Service names", needing(v1, port("http", 9090))],
  ])("is denied where it moves %s", async ([, after]) => {
    expect(await missing(front("a"), after)).toEqual(["missing-reference deny"]);
  });

  test("a fault that nothing lifts is denied all the same", async () => {
    const verdict = world([v1, ...running(v1, "a"), front("b")]).update(v1, withPod(v2, { requests: { cpu: "500" } }));
    expect(await decided(verdict)).toEqual(["unit-mistake deny"]);
  });

  test("a new release may give its Service pods, but a first install is denied", async () => {
    const release = (version, cpu) =>
      deployment(`web-${version}`, { labels: { app: "web", version }, limits: { cpu } });
    const around = [limitRange({ max: { cpu: "1" } }), service("web", { app: "web", version: "v2" })];
    const create = (others) => decided(world([...around, ...others]).create(release("v2", "2")));
    const old = ready(release("v1", "1"));
    expect(await create([old, ...running(old, "a")])).toEqual(["limit-range warn half-an-apply"]);
    expect(await create([])).toEqual(["limit-range deny"]);
  });

  const portless = withPod(v1, { container: { ports: [] } });
  test.for([
    ["has left the old one for its label", [v1, front("b", "web")], "warn half-an-apply"],
    ["has left the old one for its port", [v1, front(undefined, "web")], "warn half-an-apply"],
    ["is new, and the old one has its own", [v1, front("a"), front("b", "web", "next")], "deny"],
    ["is new, beside a worker", [portless, front("b", "web")], "deny"],
    ["lacks its port", [v1, front("b", "other")], "deny"],
  ])("a workload of an unrelated name, whose Service %s", async ([, objects, expected]) => {
    const options = { labels: { app: "web", stamp: "b" }, limits: { cpu: "2" }, container: port("web") };
    const verdict = world([limitRange({ max: { cpu: "1" } }), ...objects]).create(deployment("storefront", options));
    expect(await decided(verdict)).toEqual([`limit-range ${expected}`]);
  });
});

describe("a faulty workload beside the two halves", () => {
  const inHelm = (object) => annotated(object, { "meta.helm.sh/release-name": "shop" });
  const worker = inHelm(deployment("agent", { requests: { cpu: "500" } }));
  const HELM = { options: { fieldManager: "helm" } };

  test.for([
    ["Helm has moved only the Service", [v1, front("b")], HELM, "warn stops-halfway"],
    ["Helm has renamed only the Service's port", [v1, front("a", "web")], HELM, "warn stops-halfway"],
    ["Helm has moved a port, and not yet its route", [v1, renumbered, route], HELM, "warn stops-halfway"],
    ["Helm has left a route as it was", [v1, front("a"), route], HELM, "deny"],
    ["Helm has written both", [v2, front("b")], HELM, "deny"],
    ["Helm has moved nothing", [v1, front("a")], HELM, "deny"],
    ["Helm has added a Service beside the old one", [v1, front("a"), front("b", "http", "next")], HELM, "deny"],
    ["it is a first install", [front("b")], HELM, "deny"],
    ["the sender goes on", [v1, front("b")], { options: { fieldManager: "kubectl" } }, "deny"],
    ["it is a dry run", [v1, front("b")], { ...HELM, dryRun: true }, "deny"],
  ])("where %s", async ([, objects, by, expected]) => {
    expect(await decided(world(objects.map(inHelm)).create(worker, by))).toEqual([`unit-mistake ${expected}`]);
  });
});

test.for([
  ["waits for a ConfigMap that an operator may be making", "CreateContainerConfigError", 600, "warn cannot-wait"],
  ["has waited for it for a minute", "CreateContainerConfigError", 599, "deny"],
  ["crashes", "CrashLoopBackOff", 600, "deny"],
])("Helm deletes a release whose successor's pod %s", async ([, reason, minute, expected]) => {
  const release = (version, age) =>
    annotated(
      createdAt(workload("ReplicaSet", `shop-${version}`, { replicas: 1, labels: { app: "shop", version } }), age),
      {
        "meta.helm.sh/release-name": "shop",
      },
    );
  const [old, next] = [ready(release("v1", 1)), release("v2", 2)];
  const status = { containerStatuses: [{ state: { waiting: { reason } } }] };
  const pods = [podOf(old, "old"), createdAt(podOf(next, "new", { nodeName: "a", status }), minute)];
  expect(await decided(world([old, next, ...pods]).delete(old))).toEqual([`unready-successor ${expected}`]);
});
