/** Traffic passes from one release to the next, where the next cannot start beside the old one, or has other ports. */
import { describe, expect, test } from "vitest";
import {
  annotated,
  createdAt,
  decided,
  merged,
  namespace,
  node,
  podOf,
  ready,
  resourceQuota,
  service,
  unschedulable,
  wording,
  workload,
  world,
} from "../../support/fixtures.js";
import { ROUTES } from "../../support/routes.js";

const RULE = "service-cutover";
const STRICT = namespace({ "rollguard.dev/strict": "true" });
const HELM = { options: { fieldManager: "helm" } };
const KUBECTL = { options: { fieldManager: "kubectl" } };
const inHelm = (object) => annotated(object, { "meta.helm.sh/release-name": "shop" });
const inApplySet = (object) => merged(object, { metadata: { labels: { "applyset.kubernetes.io/part-of": "a" } } });

const release = (version, minute, options) =>
  createdAt(
    workload("ReplicaSet", `shop-${version}`, { replicas: 1, labels: { app: "shop", version }, ...options }),
    minute,
  );
const front = (selector, name = "shop", targetPort: string | number = 8080) =>
  merged(service(name, { app: "shop", ...selector }), { spec: { ports: [{ port: 80, targetPort }] } });
const [onV1, onV2, onBoth] = [front({ version: "v1" }), front({ version: "v2" }), front({})];

describe("a successor that waits for a node", () => {
  const v1 = ready(release("v1", 1, { requests: { cpu: "3" } }));
  function waiting(cpu, more, mark = (object) => object) {
    const v2 = release("v2", 2, { requests: { cpu } });
    const pods = [podOf(v1, "old", { nodeName: "a" }), podOf(v2, "new", { status: unschedulable("Insufficient cpu") })];
    return world([node("a", { cpu: "4" }), mark(v1), mark(v2), ...pods, ...more.map(mark)]);
  }
  const ofV2 = front({ version: "v2" }, "next");
  const moves = [
    ["Service", onV1, onV2],
    ["route", ROUTES.Ingress({ shop: 1 }), ROUTES.Ingress({ next: 1 })],
  ];

  test.for(moves)("a %s may move to it where the same release then frees the room", async ([, before, after]) => {
    const move = (cpu, mark, by, ...more) =>
      decided(waiting(cpu, [onV1, ofV2, ...more], mark).update(mark(before), mark(after), by));
    expect(await move("3", inHelm, HELM)).toEqual([`${RULE} warn applied-later`]);
    expect(await move("3", inApplySet, KUBECTL)).toEqual([`${RULE} warn applied-later`]);
    expect(await move("3", inHelm, HELM, STRICT)).toEqual([`${RULE} deny applied-later`]);
    expect(await move("8", inHelm, HELM)).toEqual([`${RULE} deny`]);
  });

  test.for(moves)("whoever moves a %s by hand is not told to wait for it", async ([, before, after]) => {
    const verdict = waiting("3", [onV1, ofV2]).update(before, after);
    expect(await decided(verdict)).toEqual([`${RULE} deny`]);
    expect(await wording(verdict, RULE)).toContain(
      "shop-v2 needs what shop-v1 holds, so first make Service shop select the pods of both",
    );
  });

  test.for([
    ["by default", [onV1], []],
    ["under strict, where the Service would stay without pods", [STRICT, onV1], [`${RULE} deny may-be-parking`]],
    ["under strict, where the Service selects both", [STRICT, onBoth], []],
    ["under strict, where the successor has a Service of its own", [STRICT, onV1, ofV2], []],
    [
      "under strict, where a route still names the old Service",
      [STRICT, onV1, ofV2, ROUTES.Ingress({ shop: 1 })],
      [`${RULE} deny may-be-parking`],
    ],
  ])("the old release makes room %s", async ([, around, expected]) => {
    expect(await decided(waiting("3", around).delete(v1))).toEqual(expected);
  });

  test("Helm is not told to keep the old release until the new one is ready", async () => {
    const words = await wording(waiting("3", [STRICT, onV1], inHelm).delete(inHelm(v1)), RULE);
    expect(words).toMatch(/first make Service shop select the pods of both/);
    expect(words).not.toMatch(/resource-policy/);
  });

  test("one that would not fit anyway is one mistake", async () => {
    expect(await decided(waiting("8", [STRICT, onV1]).delete(v1))).toEqual(["unready-successor deny"]);
  });
});

test("a Service is not told to start pods whose quota the old ones hold", async () => {
  const [v1, v2] = [ready(release("v1", 1)), release("v2", 2)];
  const quota = resourceQuota({ pods: "1" }, { used: { pods: "1" } });
  const verdict = world([v1, v2, podOf(v1, "a"), quota, onV1]).update(onV1, onV2);
  expect(await wording(verdict, RULE)).toMatch(/matches no pod yet. shop-v2 needs what shop-v1 holds/);
});

describe("a ready successor that the Service selects too", () => {
  const on = (name, containerPort) => ({ container: { ports: [{ name, containerPort }] } });
  const v1 = ready(release("v1", 1, on("http", 8080)));
  function retire(ports, targetPort, ...more) {
    const v2 = ready(release("v2", 2, ports));
    return decided(world([v1, v2, podOf(v1, "a"), podOf(v2, "b"), front({}, "shop", targetPort), ...more]).delete(v1));
  }

  test.for([
    ["name", on("web", 8080), "http"],
    ["number", on("http", 9090), 8080],
  ])("does not take over where its port has another %s", async ([, ports, targetPort]) => {
    expect(await retire(ports, targetPort)).toEqual([`${RULE} warn may-be-intended`]);
    expect(await retire(ports, targetPort, STRICT)).toEqual([`${RULE} deny may-be-intended`]);
  });

  test.for([
    ["has the name", on("http", 9090), "http"],
    ["has the number", on("web", 8080), 8080],
    ["declares no port", {}, 8080],
  ])("takes over where it %s", async ([, ports, targetPort]) => {
    expect(await retire(ports, targetPort, STRICT)).toEqual([]);
  });
});

test("Helm is given a step that outlasts its rollback of the successor", async () => {
  const [v1, v2] = [ready(release("v1", 1)), ready(release("v2", 2))];
  const words = (front) => wording(world([v1, v2, podOf(v1, "a"), podOf(v2, "b"), front]).delete(v1), RULE);
  expect(await words(inHelm(onV1))).toContain(
    "If each rollback removes shop-v2, first make Service shop select the pods",
  );
  expect(await words(onV1)).not.toContain("rollback");
});

test("a prune is told to edit the manifest of an ApplySet's Service, with which a patch would conflict", async () => {
  const [v1, v2] = [ready(release("v1", 1)), ready(release("v2", 2))];
  const verdict = world([v1, v2, podOf(v1, "a"), podOf(v2, "b"), inApplySet(onV1)]).delete(v1);
  expect(await wording(verdict, RULE)).toContain("in its manifest, set spec.selector of Service shop");
});
