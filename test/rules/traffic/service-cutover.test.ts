import { describe, expect, test } from "vitest";
import {
  annotated,
  createdAt,
  deployment,
  manifest,
  merged,
  namespace,
  outcome,
  ownedBy,
  podOf,
  ready,
  scaledTo,
  service,
  wording,
  workload,
  world,
} from "../../support/fixtures.js";
import { ingress, ROUTES } from "../../support/routes.js";

const RULE = "service-cutover";
const TOOL = { user: "system:serviceaccount:argocd:argocd-application-controller" };
const FLUX_DRY_RUN = { dryRun: true, options: { fieldManager: "kustomize-controller" } };
const STRICT = { "rollguard.dev/strict": "true" };
const KEDA = { user: "system:serviceaccount:keda:keda-operator" };
const CRASHING = { containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] };
const MANAGED = { "argo-rollouts.argoproj.io/managed-by-rollouts": "web" };

const colour = (color, minute) =>
  createdAt(workload("ReplicaSet", `web-${color}`, { replicas: 1, labels: { app: "web", color } }), minute);
const [blue, green] = [ready(colour("blue", 1)), colour("green", 2)];
const [bluePod, greenPod] = [podOf(blue, "blue-1"), podOf(green, "green-1")];
const crashing = podOf(green, "green-1", { status: CRASHING });
const web = service("web", { app: "web", color: "blue" });
const toGreen = merged(web, { spec: { selector: { color: "green" } } });

describe("a new selector", () => {
  test("is denied when its pods are all unready", async () => {
    const verdict = world([bluePod, crashing]).update(web, toGreen);
    expect(await outcome(verdict, RULE)).toEqual(["deny"]);
    expect(await wording(verdict, RULE)).toBe(
      "Service web would move from 1 ready pod to app=web,color=green, which has 0 of 1 ready (1 CrashLoopBackOff). " +
        "Switch once one of them is ready: kubectl -n default get pods --selector=app=web,color=green",
    );
  });

  test.for([
    ["that a route is yet to leave", 80, 8000, "warn"],
    ["to which a route has gone ahead", 8000, 80, "warn"],
    ["that no route names", 8000, 9000, "deny"],
  ])("to starting pods, together with a port %s", async ([, from, to, action]) => {
    const onPort = (each, port) => ({ ...each, spec: { ...each.spec, ports: [{ port, targetPort: 8080 }] } });
    const starting = podOf(green, "green-1", { status: { conditions: [] } });
    const move = (pod) => world([bluePod, pod, ingress({ "/": "web" })]).update(onPort(web, from), onPort(toGreen, to));
    expect(await outcome(move(starting), RULE)).toEqual([action]);
    expect(await outcome(move(crashing), RULE)).toEqual(["deny"]);
  });

  test.for([
    ["has a ready pod", [bluePod, greenPod], []],
    ["matches no pod yet", [bluePod], ["warn"]],
    ["matches only a finished pod", [bluePod, podOf(green, "job", { status: { phase: "Succeeded" } })], ["warn"]],
    ["leaves no ready pod behind", [podOf(blue, "blue-1", { status: CRASHING }), crashing], []],
    ["cannot be checked against pods", [], []],
  ])("that %s", async ([, pods, expected]) => {
    expect(await outcome(world(pods).update(web, toGreen), RULE)).toEqual(expected);
  });

  test.for([
    ["Argo Rollouts manages", { metadata: { annotations: MANAGED } }, ["warn"]],
    ["publishes unready addresses", { spec: { publishNotReadyAddresses: true } }, []],
    ["is an ExternalName", { spec: { type: "ExternalName" } }, []],
    ["has no selector any more", { spec: { selector: null } }, []],
  ])("on a Service that %s", async ([, patch, expected]) => {
    expect(await outcome(world([bluePod, crashing]).update(web, merged(toGreen, patch)), RULE)).toEqual(expected);
  });

  test("is denied on a person's dry run, and warned of on Flux's", async () => {
    const cluster = world([bluePod, crashing]);
    expect(await outcome(cluster.update(web, toGreen, { dryRun: true }))).toEqual(["deny service-cutover"]);
    expect(await outcome(cluster.update(web, toGreen, FLUX_DRY_RUN))).toEqual(["warn service-cutover"]);
  });

  test("costs a read, where a port that is added does not", async () => {
    const cluster = world([bluePod, crashing]);
    expect(
      await outcome(
        cluster.update(web, merged(web, { spec: { ports: [...web.spec.ports, { name: "tls", port: 443 }] } })),
      ),
    ).toEqual([]);
    expect(cluster.reads).toEqual([]);
  });
});

describe("removing a Service's last ready pods", () => {
  const both = [blue, ready(green), bluePod, greenPod];
  const turnOff = (objects, by?) => world(objects).update(blue, scaledTo(blue, 0), by);

  test("warns while the ready release has no Service, with the patch that switches it", async () => {
    const verdict = turnOff([...both, web]);
    expect(await outcome(verdict)).toEqual(["warn service-cutover"]);
    expect(await wording(verdict, RULE)).toContain(
      `kubectl -n default patch service/web -p '{"spec":{"selector":{"app":"web","color":"green"}}}'`,
    );
  });

  test("is denied under strict, even before the other release's status has counted its ready pod", async () => {
    expect(await outcome(turnOff([blue, green, bluePod, greenPod, web, namespace(STRICT)]))).toEqual([
      "deny service-cutover",
    ]);
  });

  test.for([
    ["the Service has been switched", [toGreen]],
    ["the Service takes both", [service("web", { app: "web" })]],
    ["the other release has a Service of its own", [web, service("green", { color: "green" })]],
    ["a pod of something else serves too", [web, podOf(merged(blue, { metadata: { name: "debug" } }), "debug")]],
    ["the Service publishes unready addresses", [merged(web, { spec: { publishNotReadyAddresses: true } })]],
    ["there is no Service", []],
  ])("is fine when %s", async ([, more]) => {
    expect(await outcome(turnOff([...both, ...more]))).toEqual([]);
  });

  test("gives no command that points the Service at a workload which only its name relates", async () => {
    const [old, other] = ["mail", "mail-v2"].map((name) => ready(workload("ReplicaSet", name, { replicas: 1 })));
    const objects = [old, other, podOf(old, "a"), podOf(other, "b"), service("mail", { app: "mail" })];
    expect(await wording(world(objects).update(old, scaledTo(old, 0)), RULE)).toMatch(
      /If mail-v2 is to take over, point the Service at its pods first\.$/,
    );
  });

  test("names the field where a tool deploys the Service", async () => {
    const verdict = turnOff([...both, annotated(web, { "meta.helm.sh/release-name": "shop" })]);
    expect(await wording(verdict, RULE)).toContain('set spec.selector of Service web to {"app":"web","color":"green"}');
  });

  test("only warns on Flux's dry run, since the same commit may switch the Service", async () => {
    expect(await outcome(turnOff([...both, web, namespace(STRICT)], FLUX_DRY_RUN))).toEqual(["warn service-cutover"]);
  });

  test.for([
    [{ web: 100, green: 0 }, ["warn"]],
    [{ web: 0, green: 100 }, []],
  ])("beside a route of %j", async ([weights, expected]) => {
    const objects = [...both, web, service("green", { color: "green" }), ROUTES.HTTPRoute(weights)];
    expect(await outcome(turnOff(objects), RULE)).toEqual(expected);
    expect(await outcome(turnOff([...objects, namespace(STRICT)]), RULE)).toEqual(expected.map(() => "deny"));
  });

  test("is an autoscaler's own business", async () => {
    expect(await outcome(turnOff([...both, web], KEDA))).toEqual([]);
  });
});

describe("deleting a Service's last backend with no successor", () => {
  const alone = [blue, bluePod, web];

  test.for([
    ["is silent for a person", blue, [], []],
    ["warns a tool", blue, [], ["warn"], TOOL],
    ["is denied on a strict workload", annotated(blue, STRICT), [], ["deny"]],
    ["is denied in a strict namespace", blue, [namespace(STRICT)], ["deny"]],
    ["is silent when it has no ready pod", ready(blue, 0), [namespace(STRICT)], []],
  ])("%s", async ([, backend, more, expected, by]) => {
    expect(await outcome(world([...alone, ...more]).delete(backend, by), RULE)).toEqual(expected);
  });

  test("is silent when it orphans the pods, or the garbage collector does it", async () => {
    const cluster = world([...alone, namespace(STRICT)]);
    const collector = { user: "system:serviceaccount:kube-system:generic-garbage-collector" };
    expect(await outcome(cluster.delete(blue, { options: { propagationPolicy: "Orphan" } }))).toEqual([]);
    expect(await outcome(cluster.delete(blue, collector))).toEqual([]);
  });
});

describe("a tool that empties a ReplicaSet which a Service selects", () => {
  const rollout = manifest("Rollout", "web", { apiVersion: "argoproj.io/v1alpha1" }, { uid: "1" });
  const revision = (set, number) => annotated(ownedBy(set, rollout), { "rollout.argoproj.io/revision": `${number}` });
  const [stable, next] = [revision(blue, 1), revision(ready(green), 2)];
  const [active, preview] = [annotated(web, MANAGED), service("preview", { color: "green" }, { annotations: MANAGED })];
  const empty = (set, services, by = TOOL) =>
    outcome(world([stable, next, bluePod, greenPod, ...services]).update(set, scaledTo(set, 0), by));

  test("is warned, under strict too", async () => {
    expect(await empty(stable, [active, preview])).toEqual(["warn service-cutover"]);
    expect(await empty(stable, [active, namespace(STRICT)])).toEqual(["warn service-cutover"]);
  });

  test("is not when it aborts the newest, which only the preview selects", async () => {
    expect(await empty(next, [active, preview])).toEqual([]);
  });

  test("is not when it turns the whole app off", async () => {
    const off = annotated(scaledTo(stable, 0), { "rollout.argoproj.io/desired-replicas": "0" });
    expect(await outcome(world([stable, bluePod, active]).update(stable, off, TOOL))).toEqual([]);
  });
});

describe("labels and named ports", () => {
  const withPorts = (...names) => ({ container: { ports: names.map((name) => ({ name, containerPort: 8080 })) } });
  const front = ready(
    merged(deployment("web", withPorts("http")), { spec: { template: { metadata: { labels: { tier: "front" } } } } }),
  );
  const podOfDeployment = (owner, status?) => {
    const set = merged(owner, { kind: "ReplicaSet", metadata: { name: `${owner.metadata.name}-a` } });
    return podOf(set, `${owner.metadata.name}-a-1`, { labels: { "pod-template-hash": "a" }, status });
  };
  const exposing = (...ports) => merged(service("web", { app: "web", tier: "front" }), { spec: { ports } });
  const http = exposing({ port: 80, targetPort: "http" });
  const running = [front, podOfDeployment(front), http];
  const labelled = (labels) => merged(front, { spec: { template: { metadata: { labels } } } });
  const listening = (...names) =>
    merged(front, { spec: { template: { spec: deployment("web", withPorts(...names)).spec.template.spec } } });

  test("a template that leaves the selector warns, with a patch that selects old and new pods", async () => {
    expect(await wording(world(running).update(front, labelled({ tier: "frontend" })), RULE)).toBe(
      "Service web will lose its last 1 ready pod: it selects tier=front, which the template of web no longer has. " +
        "Keep that, or first make it select old and new pods: " +
        `kubectl -n default patch service/web -p '{"spec":{"selector":{"app":"web","tier":null}}}'`,
    );
  });

  test.for([
    ["drops a label", labelled({ tier: null }), [], ["warn"]],
    ["renames a port", listening("web"), [], ["warn"]],
    ["does so under strict", listening("web"), [namespace(STRICT)], ["deny"]],
    ["does so on a dry run under strict", listening("web"), [namespace(STRICT)], ["warn"], { dryRun: true }],
    ["adds a port", listening("http", "admin"), [], []],
    [
      "leaves other ready pods behind",
      listening("web"),
      [podOfDeployment(merged(front, { metadata: { name: "api" } }))],
      [],
    ],
  ])("a template that %s", async ([, after, more, expected, by]) => {
    expect(await outcome(world([...running, ...more]).update(front, after, by), RULE)).toEqual(expected);
  });

  test("a template follows a Service that the cache has not seen change yet", async () => {
    const cluster = world(running);
    const server = world([...running, exposing({ port: 80, targetPort: "web" })]).cluster;
    cluster.cluster.read = (query) => server.read(query);
    expect(await outcome(cluster.update(front, listening("web")), RULE)).toEqual([]);
  });

  test("a template with a new version label costs no read", async () => {
    const cluster = world(running);
    expect(await outcome(cluster.update(front, labelled({ "app.kubernetes.io/version": "2" })))).toEqual([]);
    expect(cluster.reads).toEqual([]);
  });

  test.for([
    ["moves to a name that no pod has", [{ port: 80, targetPort: "htp" }], ["warn"]],
    ["moves together with its number", [{ name: "tls", port: 443, targetPort: "tls" }], ["warn"]],
    ["changes its protocol", [{ port: 80, targetPort: "http", protocol: "UDP" }], ["warn"]],
    ["moves to a number", [{ port: 80, targetPort: 9090 }], []],
    [
      "is added beside one that works",
      [
        { name: "http", port: 80, targetPort: "http" },
        { name: "admin", port: 81, targetPort: "admin" },
      ],
      [],
    ],
  ])("a targetPort that %s", async ([, ports, expected]) => {
    expect(await outcome(world(running).update(http, exposing(...ports)), RULE)).toEqual(expected);
  });

  test("a selector is denied where its only ready pod lacks the port", async () => {
    const labels = { app: "next", tier: "front" };
    const server = podOfDeployment(deployment("next", { labels, ...withPorts("http") }), CRASHING);
    const worker = podOfDeployment(deployment("worker", { labels }));
    const moved = merged(http, { spec: { selector: labels } });
    expect(await outcome(world([...running, server, worker]).update(http, moved), RULE)).toEqual(["deny"]);
  });
});
