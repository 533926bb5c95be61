import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import {
  annotated,
  createdAt,
  decided,
  deployment,
  merged,
  namespace,
  node,
  podOf,
  ready,
  replicaSetOf,
  service,
  unschedulable,
  withPod,
  wording,
  workload,
  world,
} from "../support/fixtures.js";
import { front, port, RECREATE, running, STARTING, STRICT, v1 } from "./apply-support.js";

describe("a faulty workload whose pods hold the room that another waits for", () => {
  const mailer = ready(deployment("mailer", { replicas: 1, requests: { cpu: "3" }, spec: RECREATE }));
  const own = replicaSetOf(mailer, "a", { replicas: 1, readyReplicas: 1 });
  function update(cpu, ...around) {
    const next = deployment("web", { replicas: 1, requests: { cpu } });
    const set = replicaSetOf(next, "b", { replicas: 1 });
    const pods = [podOf(own, "m", { nodeName: "a" }), podOf(set, "w", { status: unschedulable("Insufficient cpu") })];
    const cluster = world([node("a", { cpu: "4" }), mailer, own, next, set, ...pods, ...around]);
    return decided(cluster.update(mailer, withPod(mailer, { requests: { cpu: "500" } })));
  }
  const dark = service("web", { app: "web" });

  test.for([
    ["that one's Service has no endpoint meanwhile", "3", [dark], "warn holds-room"],
    ["it is strict", "3", [dark, namespace(STRICT)], "deny holds-room"],
    [
      "its Service selects only a ready pod that lacks the port",
      "3",
      [front(undefined, "web"), ...running(v1, "a")],
      "warn holds-room",
    ],
    ["that one has no Service", "3", [], "deny"],
    ["that one would not fit anyway", "8", [dark], "deny"],
    ["it has a Service itself", "3", [dark, service("mailer", { app: "mailer" })], "deny"],
  ])("where %s", async ([, cpu, around, expected]) => {
    expect(await update(cpu, ...around)).toEqual([`unit-mistake ${expected}`]);
  });

  const web = withPod(v1, { requests: { cpu: "1" }, container: port("http") });
  const webSet = replicaSetOf(web, "a", { replicas: 1, readyReplicas: 1 });
  const full = [node("a", { cpu: "4" }), own, webSet, podOf(own, "m", { nodeName: "a" })];
  const webPod = podOf(webSet, "w", { nodeName: "a" });

  test.for([
    ["has moved on to a label", front("b"), "warn holds-room"],
    ["has moved on to a port", front("a", "web"), "warn holds-room"],
    ["still selects it", front("a"), "deny"],
    ["targets a number that it does not declare", front("a", 3000), "deny"],
    ["shares no label with it", service("web", { app: "other" }), "deny"],
  ])("where it wants a neighbour's room, whose Service %s", async ([, front, expected]) => {
    const verdict = world([...full, mailer, web, webPod, front]).update(
      mailer,
      withPod(mailer, { requests: { cpu: "4" } }),
    );
    expect(await decided(verdict)).toEqual([`never-fits ${expected}`]);
  });

  test("where the other one was written a moment ago, and its old pod has yet to stop", async () => {
    const inHelm = (object) => annotated(object, { "meta.helm.sh/release-name": "shop" });
    const grown = inHelm(withPod(web, { requests: { cpu: "3" } }));
    const unseen = merged(grown, { metadata: { generation: 2 }, status: { observedGeneration: 1 } });
    const scene = world([...full, inHelm(mailer), unseen, webPod, front("a")]);
    const verdict = scene.update(inHelm(mailer), inHelm(withPod(mailer, { requests: { cpu: "500" } })));
    await setImmediate();
    const set = replicaSetOf(grown, "b", { replicas: 1 });
    scene.cluster.delete("Pod", { namespace: "default", name: "w" });
    for (const object of [
      { ...grown, status: {} },
      set,
      podOf(set, "w2", { status: unschedulable("Insufficient cpu") }),
    ])
      scene.cluster.add(object);
    expect(await decided(verdict)).toEqual(["unit-mistake warn holds-room"]);
  });
});

describe("the prune of an old release whose room another workload waits for", () => {
  const inFlux = (object) => merged(object, { metadata: { labels: { "kustomize.toolkit.fluxcd.io/name": "shop" } } });
  const inArgo = (object) => merged(object, { metadata: { labels: { "argocd.argoproj.io/instance": "shop" } } });
  const sized = (name, labels, cpu) => workload("ReplicaSet", name, { replicas: 1, labels, requests: { cpu } });
  const old = ready(createdAt(sized("shop-v1", { app: "shop", version: "v1" }, "2"), 1));
  const next = createdAt(sized("shop-v2", { app: "shop", version: "v2" }, "2"), 2);
  const CRASHING = { containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] };

  test.for([
    ["Flux may forget it", inFlux, "1", STARTING, [], "warn holds-room"],
    ["the app is strict", inFlux, "1", STARTING, [namespace(STRICT)], "deny holds-room"],
    ["Argo CD will try again", inArgo, "1", STARTING, [], "deny"],
    ["the successor crashes", inFlux, "1", CRASHING, [], "deny"],
    ["the other would not fit anyway", inFlux, "3", STARTING, [], "deny"],
  ])("where %s", async ([, mark, cpu, status, around, expected]) => {
    const mailer = sized("mailer", { app: "mailer" }, cpu);
    const pods = [
      podOf(old, "old", { nodeName: "a" }),
      podOf(next, "new", { nodeName: "a", status }),
      podOf(mailer, "m", { status: unschedulable("Insufficient cpu") }),
    ];
    const cluster = world([node("a", { cpu: "4" }), ...[old, next, mailer].map(mark), ...pods, ...around]);
    expect(await decided(cluster.delete(mark(old)))).toEqual([`unready-successor ${expected}`]);
  });

  const inApplySet = (object) => merged(object, { metadata: { labels: { "applyset.kubernetes.io/part-of": "a" } } });
  test.for([
    ["shrinks in the same apply", inApplySet, "1", "warn holds-room"],
    ["keeps its size", inApplySet, "2", "deny"],
    ["shrinks in no known apply", (object) => object, "1", "deny"],
  ])("where the successor also needs the room of a neighbour that %s", async ([, mark, cpu, expected]) => {
    const large = createdAt(sized("shop-v2", { app: "shop", version: "v2" }, "3"), 2);
    const mailer = merged(ready(sized("mailer", { app: "mailer" }, cpu)), {
      metadata: { generation: 2 },
      status: { observedGeneration: 1 },
    });
    const pods = [
      podOf(old, "old", { nodeName: "a" }),
      podOf(withPod(mailer, { requests: { cpu: "2" } }), "m", { nodeName: "a" }),
      podOf(large, "new", { status: unschedulable("Insufficient cpu") }),
    ];
    const objects = [node("a", { cpu: "4" }), ...[old, large, mailer].map(mark), ...pods];
    expect(await decided(world(objects).delete(mark(old)))).toEqual([`unready-successor ${expected}`]);
    const strictly = await wording(world([...objects, namespace(STRICT)]).delete(mark(old)), "unready-successor");
    expect(strictly.includes("finish their rollouts, and then remove shop-v1.")).toBe(expected !== "deny");
  });
});
