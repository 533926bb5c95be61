import { setImmediate } from "node:timers/promises";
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
  node,
  podOf,
  ready,
  replicaSetOf,
  scaledTo,
  service,
  unschedulable,
  withPod,
  wording,
  workload,
  world,
} from "../support/fixtures.js";
import { ROUTES } from "../support/routes.js";

const STRICT = { "rollguard.dev/strict": "true" };
const STARTING = { containerStatuses: [{ state: { waiting: { reason: "ContainerCreating" } } }] };
const RECREATE = { strategy: { type: "Recreate" } };
const port = (name, containerPort = 8080) => ({ ports: [{ name, containerPort }] });
const labelled = (workload, labels) => merged(workload, { spec: { template: { metadata: { labels } } } });
const front = (stamp, targetPort: string | number = "http", name = "web") =>
  merged(service(name, { app: "web", stamp }), { spec: { ports: [{ port: 80, targetPort }] } });

const v1 = ready(labelled(deployment("web", { replicas: 1, container: port("http"), spec: RECREATE }), { stamp: "a" }));
const v2 = labelled(v1, { stamp: "b" });
const route = ROUTES.Ingress({ web: 1 });
const renumbered = merged(front("a"), { spec: { ports: [{ port: 8080, targetPort: "http" }] } });

/** The ReplicaSet of a template, and its one pod. */
function running(workload, hash, status?) {
  const set = replicaSetOf(workload, hash, { replicas: 1, readyReplicas: status ? 0 : 1 });
  return [set, podOf(set, `${set.metadata.name}-1`, { status })];
}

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

describe("the half that comes first", () => {
  const moves = [
    ["a template", v1, v2, /first make it select old and new pods: kubectl/],
    ["a selector", front("a"), front("b"), /first select its old and new pods: .*"stamp":null/],
    ["a targetPort", front("a"), front("a", "web"), /first set targetPort to the container's port number/],
    ["a Service's port", front("a"), renumbered, /Add the new port beside the old one first/],
    ["a route", route, ROUTES.Ingress({ absent: 1 }), /start the backend first/],
  ];
  const steady = (workload, ...more) => world([workload, ...running(v1, "a"), front("a"), route, ...more]);

  test.for(moves)(
    "warns by default, and under strict is refused with the order of steps: %s",
    async ([, before, after, steps]) => {
      expect(await decided(steady(v1).update(before, after))).toEqual(["service-cutover warn may-be-intended"]);
      const strictly = steady(v1, namespace(STRICT)).update(before, after);
      expect(await decided(strictly)).toEqual(["service-cutover deny may-be-intended"]);
      expect(await wording(strictly, "service-cutover")).toMatch(steps);
    },
  );

  test.for([
    ["the Service", front("a", 8080), front("a", 9090), /port 9090, which none of its 1 ready pod declares/],
    ["the template", v1, withPod(v1, { container: port("http", 9090) }), /no longer has the port 8080/],
  ])("a declared number moves as a name does, in %s", async ([, before, after, words]) => {
    const around = front("a", 8080);
    expect(await decided(steady(v1, around).update(before, after))).toEqual(["service-cutover warn may-be-intended"]);
    const strictly = steady(v1, around, namespace(STRICT)).update(before, after);
    expect(await decided(strictly)).toEqual(["service-cutover deny may-be-intended"]);
    expect(await wording(strictly, "service-cutover")).toMatch(words);
    expect(await wording(strictly, "service-cutover")).toMatch(/first set .*targetPort to the container's port name/);
  });

  test.for([
    ["a Service leaves a number that no pod declares", front("a", 3000), front("a", 3000), front("a", 9090)],
    ["a Service goes from a name to a number", front("a"), front("a"), front("a", 9090)],
    ["a template stops declaring its ports", front("a", 8080), v1, withPod(v1, { container: { ports: [] } })],
    ["a template moves a port that its Service names", front("a"), v1, withPod(v1, { container: port("http", 9090) })],
  ])("pods may listen on what they do not declare, so nothing is said where %s", async ([, around, before, after]) => {
    expect(await decided(steady(v1, around, namespace(STRICT)).update(before, after))).toEqual([]);
  });

  describe("a successor with another port", () => {
    const colour = (color, container) =>
      ready(deployment(`web-${color}`, { replicas: 1, labels: { app: "web", color }, container }));
    const to = (color, targetPort) =>
      merged(service("web", { app: "web", color }), { spec: { ports: [{ port: 80, targetPort }] } });
    const blue = createdAt(colour("blue", port("http")), 1);
    function beside(container) {
      const green = createdAt(colour("green", container), 2);
      return world([blue, green, ...running(blue, "a"), ...running(green, "b"), to("blue", 8080), namespace(STRICT)]);
    }

    test.for([
      ["declares another number", port("http", 9090), 8080, ["service-cutover deny may-be-intended"]],
      ["declares the number that the Service moves to", port("http", 9090), 9090, []],
      ["declares the same number", port("web"), 8080, []],
      ["declares none", {}, 8080, []],
    ])("the selector moves to one that %s", async ([, container, targetPort, expected]) => {
      expect(await decided(beside(container).update(to("blue", 8080), to("green", targetPort)))).toEqual(expected);
    });

    test("the old one's delete is not told to move just the selector", async () => {
      const fix = await wording(beside(port("http", 9090)).delete(blue), "service-cutover");
      expect(fix).toMatch(/point the Service at its pods and their port first\.$/);
    });
  });

  test.for([
    ["a number that the pods lack", 8080, 9090, ["service-cutover deny may-be-intended"]],
    ["the number that they declare", 8080, 8080, []],
    ["one number for another, neither declared", 3000, 9090, []],
    ["a number in place of a name", "http", 9090, []],
  ])("a route moves to a Service that targets %s", async ([, from, to, expected]) => {
    const cluster = steady(v1, front("a", from), front("a", to, "next"), namespace(STRICT));
    expect(await decided(cluster.update(route, ROUTES.Ingress({ next: 1 })))).toEqual(expected);
  });

  test("a Service that has both ports already is not told to add one", async () => {
    const both = merged(front("a"), { spec: { ports: [...front("a").spec.ports, ...renumbered.spec.ports] } });
    const fix = await wording(steady(v1, both).update(both, renumbered), "service-cutover");
    expect(fix).toMatch(/Keep port 80 until the route has moved to another, or delete the route/);
  });

  test("a Service follows a number that its template has moved already", async () => {
    const moved = withPod(v1, { container: port("http", 9090) });
    const verdict = steady(moved, front("a", 8080), namespace(STRICT)).update(front("a", 8080), front("a", 9090));
    expect(await decided(verdict)).toEqual(["service-cutover warn half-an-apply"]);
  });

  test.for([
    ["no pod", [podOf(deployment("other"), "other-1")]],
    ["a pod that is starting", running(v1, "a", STARTING)],
  ])("both halves of a routed port's move are refused while the same apply leaves the app %s", async ([, pods]) => {
    const restarting = annotated({ ...v1, status: {} }, STRICT);
    const toNewPort = JSON.parse(JSON.stringify(route).replace(":80}", ":8080}"));
    const halves = async (workload) => {
      const cluster = world([workload, ...pods, front("a"), route]);
      return [await decided(cluster.update(front("a"), renumbered)), await decided(cluster.update(route, toNewPort))];
    };
    expect(await halves(restarting)).toEqual(Array(2).fill(["service-cutover deny may-be-intended"]));
    expect(await halves(scaledTo(restarting, 0))).toEqual([[], []]);
  });

  test("names the manifest after kubectl apply, whose next run would undo a patch", async () => {
    const verdict = steady(v1).update(front("a"), front("b"), { options: { fieldManager: "kubectl" } });
    expect(await wording(verdict, "service-cutover")).toMatch(
      /in its manifest, set spec.selector of Service web to {"app":"web"}/,
    );
  });

  test.for(moves.slice(1))("is as strict as the workload behind it: %s", async ([, before, after]) => {
    const action = async (cluster) => (await cluster.update(before, after)).findings[0].action;
    expect(await action(steady(annotated(v1, STRICT)))).toBe("deny");
    expect(await action(steady(annotated(v1, { "rollguard.dev/strict": "false" }), namespace(STRICT)))).toBe("warn");
  });

  test.for(moves)("only warns where an operator owns %s", async ([, before, after]) => {
    const ownerReferences = [
      { apiVersion: "example.com/v1", kind: "Gateway", name: "edge", uid: "1", controller: true },
    ];
    const owned = (object) => merged(object, { metadata: { ownerReferences } });
    const verdict = steady(v1, namespace(STRICT)).update(owned(before), owned(after));
    expect(await decided(verdict)).toEqual(["service-cutover warn operator"]);
  });
});
