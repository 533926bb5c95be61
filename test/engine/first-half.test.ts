import { describe, expect, test } from "vitest";
import {
  annotated,
  createdAt,
  decided,
  deployment,
  merged,
  namespace,
  podOf,
  ready,
  scaledTo,
  service,
  withPod,
  wording,
  world,
} from "../support/fixtures.js";
import { ROUTES } from "../support/routes.js";
import { front, port, renumbered, route, running, STARTING, STRICT, v1, v2 } from "./apply-support.js";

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
