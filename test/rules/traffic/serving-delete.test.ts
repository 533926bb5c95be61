/** Deleting what contains or fronts a serving app, or what its template needs. */
import { describe, expect, test } from "vitest";
import {
  annotated,
  customResourceDefinition,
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
import { httpRoute, ingress, ROUTES } from "../../support/routes.js";
import { app, OPT_OUT, OVERRIDE, RULE, STRICT, TOOL, withLag } from "./serving-support.js";

const web = app("web", { container: { envFrom: [{ configMapRef: { name: "settings" } }] } });
const settings = manifest("ConfigMap", "settings");
const route = ingress({ "/": "web" });
const CRD = customResourceDefinition("example.com/v1", "Cache");
const cache = manifest("Cache", "main", { apiVersion: "example.com/v1" }, { uid: "c" });
const DELETING = { metadata: { deletionTimestamp: "2030-01-01T11:59:00Z" } };
const named = (object, name) => merged(object, { metadata: { name } });
const verdict = (objects, deleted, by?, config?) => outcome(world(objects, config).delete(deleted, by), RULE);

const balancer = merged(web.service, { spec: { type: "LoadBalancer" } });
/** What is deleted, what else there is, and the verdicts by default for a person and for a tool. */
const DELETES = {
  "its namespace": [namespace(), [], [], ["warn"]],
  "the CRD of its owner": [CRD, [ownedBy(web.workload, cache)], ["warn"], ["warn"]],
  "a Service that a route names": [web.service, [route, named(web.service, "other")], ["warn"], ["warn"]],
  "a load balancer": [balancer, [balancer, named(web.service, "other")], ["warn"], ["warn"]],
  "its last Service": [web.service, [], [], []],
  ...Object.fromEntries(
    Object.entries(ROUTES).map(([kind, to]) => [`its last ${kind}`, [to({ web: 100 }), [to({ web: 100 })], [], []]]),
  ),
  "a ConfigMap that it needs": [settings, [], [], []],
};

describe.each(Object.entries(DELETES))("deleting %s", (_, [deleted, more, byPerson, byTool]) => {
  const all = [...web.all, ...more];
  const edited = (edit) => all.map((each) => (each.kind === "Deployment" ? edit(each) : each));

  test("is never refused by default", async () => {
    expect([await verdict(all, deleted), await verdict(all, deleted, TOOL)]).toEqual([byPerson, byTool]);
  });

  test("is refused where the namespace, the config or the workload says strict", async () => {
    expect(await verdict([STRICT, ...all], deleted)).toEqual(["deny"]);
    expect(await verdict(all, deleted, TOOL, { strict: true })).toEqual(["deny"]);
    const strict = edited((each) => annotated(each, STRICT.metadata.labels));
    expect(await verdict(strict, deleted)).toEqual(["deny"]);
  });

  test("passes once the workload is out of strict, although the cache has not seen that", async () => {
    const live = world([STRICT, ...edited((each) => annotated(each, OPT_OUT))]);
    expect(await outcome(withLag(world([STRICT, ...all]), live).delete(deleted), RULE)).toEqual(byPerson);
  });

  test("passes once the workload has gone or been emptied", async () => {
    for (const rest of [[], edited((each) => scaledTo(each, 0))]) {
      expect(await outcome(withLag(world([STRICT, ...all]), world([STRICT, ...rest])).delete(deleted))).toEqual([]);
    }
  });

  test("is left to its operator, to built-in controllers, and to a teardown that has begun", async () => {
    expect(await verdict([STRICT, ...all], ownedBy(deleted, cache))).toEqual([]);
    expect(await verdict([STRICT, ...all], merged(deleted, DELETING))).toEqual([]);
    const user = "system:serviceaccount:kube-system:generic-garbage-collector";
    expect(await verdict([STRICT, ...all], deleted, { user })).toEqual([]);
    const again = deleted.kind === "Namespace" ? merged(deleted, DELETING) : deleted;
    expect(await verdict([merged(STRICT, DELETING), ...all], again)).toEqual([]);
  });

  test("follows the mode of the app's namespace", async () => {
    const inMode = (mode) => [merged(STRICT, { metadata: { labels: { "rollguard.dev/mode": mode } } }), ...all];
    expect(await verdict(inMode("warn"), deleted)).toEqual(["warn"]);
    expect(await verdict(inMode("off"), deleted)).toEqual([]);
    expect(await verdict(inMode("enforce"), deleted, TOOL, { mode: "off" })).toEqual(["deny"]);
    expect(await verdict([STRICT, ...all], deleted, TOOL, { exempt: { namespaces: ["default"] } })).toEqual([]);
  });

  test("is overridden on the object that the denial names", async () => {
    const isOwn = deleted.kind === "Namespace" || deleted === CRD;
    const target = isOwn ? ` ${deleted.kind.toLowerCase()}.*/${deleted.metadata.name} ` : " deployment/web ";
    expect((await world([STRICT, ...all]).delete(deleted)).overrideHint).toMatch(new RegExp(target));
    const onWorkload = await verdict([STRICT, ...edited((each) => annotated(each, OVERRIDE))], deleted);
    expect(onWorkload).toEqual([isOwn ? "deny" : "warn"]);
    // Nobody reviews who annotates a ConfigMap, so `loosen` could not guard an override there.
    const onItself = await verdict([STRICT, ...all], annotated(deleted, OVERRIDE));
    expect(onItself).toEqual([deleted === settings ? "deny" : "warn"]);
  });
});

describe("a namespace", () => {
  test("goes in silence where nothing serves", async () => {
    expect(await verdict([STRICT, web.workload, web.set, ...web.pods], STRICT, TOOL)).toEqual([]);
    expect(await verdict([STRICT, ready(web.workload, 0), web.service], STRICT, TOOL)).toEqual([]);
  });

  test("stays for one strict app among many that were just freed", async () => {
    const apps = Array.from({ length: 20 }, (_, index) => app(`app-${10 + index}`));
    const freed = apps.map((each, index) => (index === 19 ? each : app(`app-${10 + index}`, { annotations: OPT_OUT })));
    const [cached, live] = [apps, freed].map((each) => world([STRICT, ...each.flatMap(({ all }) => all)]));
    expect(await wording(withLag(cached, live).delete(STRICT), RULE)).toBe(
      "Deleting namespace default takes down Deployment app-29 (2 ready pods behind Service app-29) and 19 other apps. " +
        "To retire it on purpose, first run: kubectl label --overwrite namespace/default rollguard.dev/strict=false",
    );
  });

  test("of 2,000 apps is judged within the rule's budget, from a few reads", async () => {
    const crowded = world([STRICT, ...Array.from({ length: 2000 }, (_, index) => app(`app-${index}`).all).flat()]);
    expect(await outcome(crowded.delete(STRICT))).toEqual([`deny ${RULE}`]);
    expect(crowded.reads.length).toBeLessThan(12);
  });

  test("names the workloads that its label would not free", async () => {
    const own = app("db", { annotations: STRICT.metadata.labels });
    expect(await wording(world([STRICT, ...web.all, ...own.all]).delete(STRICT), RULE)).toMatch(
      /strict=false && kubectl -n default annotate --overwrite deployment\/db rollguard.dev\/strict=false$/,
    );
  });
});

describe("a CRD", () => {
  const member = ownedBy(podOf(web.workload, "main-1"), cache);

  test("stays for the pods that its objects own directly", async () => {
    expect(await wording(world([STRICT, member, web.service]).delete(CRD), RULE)).toBe(
      "Deleting this CRD deletes every Cache, and with them Pod default/main-1 (1 ready pod behind Service web). Keep the " +
        "CRD or, if its objects are meant to go, delete those first: kubectl -n default delete caches.example.com/main",
    );
  });

  test("only warns of pods that no Service selects, also under strict", async () => {
    expect(await verdict([STRICT, member], CRD)).toEqual(["warn"]);
  });

  test("is told from another group's kind of the same name", async () => {
    expect(await verdict([STRICT, member, web.service], customResourceDefinition("other.io/v1", "Cache"))).toEqual([]);
  });
});

describe("under strict, a Service or route", () => {
  const [blue, green] = ["blue", "green"].map((color) => app(`web-${color}`, { labels: { app: "web", color } }));
  const toGreen = named(ingress({ "/": "web-green" }), "next");

  test("may go once another has taken its place, although the cache has not seen that", async () => {
    for (const [old, next] of [
      [web.service, named(web.service, "next")],
      [route, httpRoute([{ backendRefs: [{ name: "web", port: 80 }] }])],
    ]) {
      const [cached, live] = [[], [next]].map((more) => world([STRICT, ...web.all, old, ...more]));
      // The API server also returns the objects that the cache has not seen.
      cached.cluster.read = (query) => live.cluster.read({ ...query, among: undefined });
      expect(await outcome(cached.delete(old))).toEqual([]);
    }
  });

  test("may go once traffic has moved to another release", async () => {
    const both = [STRICT, ...blue.all, ...green.all];
    const toBlue = ingress({ "/": "web-blue" });
    expect(await verdict([...both, toGreen], blue.service)).toEqual([]);
    expect(await verdict([...both, toGreen, toBlue], toBlue)).toEqual([]);
    expect(await verdict(both, blue.service)).toEqual(["deny"]);
    const preview = named(ingress({ "/": "web-green" }, "preview.example.com"), "preview");
    expect(await verdict([...both, preview, toBlue], toBlue)).toEqual(["deny"]);
  });

  test.each([
    ["Service", web.service, merged(named(web.service, "peers"), { spec: { clusterIP: "None" } })],
    ["Ingress", route, named(route, "www")],
  ])("stays where every %s of the app is deleted at once", async (kind, main, other) => {
    const { cluster, delete: remove } = world([STRICT, ...web.all, main, other]);
    const waiting = remove(main);
    expect(await outcome(remove(other))).toEqual([]);
    cluster.delete(kind, { namespace: "default", name: other.metadata.name });
    expect(await outcome(waiting, RULE)).toEqual(["deny"]);
  });

  test("is not let go by a route that names a port which the Service lacks", async () => {
    const astray = httpRoute([{ backendRefs: [{ name: "web", port: 8000 }] }]);
    expect(await verdict([STRICT, ...web.all, route, astray], route)).toEqual(["deny"]);
    expect(await verdict([STRICT, ...web.all, route, astray], astray)).toEqual([]);
  });

  test("is the last route even where it names the targetPort, as ingress-nginx allows", async () => {
    const front = merged(web.service, { spec: { ports: [{ port: 8000, targetPort: 80 }] } });
    expect(await verdict([STRICT, ...web.all, front, route], route)).toEqual(["deny"]);
  });

  test("is not held, or let go, by another namespace's route", async () => {
    const foreign = merged(httpRoute([{ backendRefs: [{ name: "web", namespace: "default", port: 80 }] }]), {
      metadata: { namespace: "tenant" },
    });
    expect(await verdict([STRICT, ...web.all, named(web.service, "next"), foreign], web.service)).toEqual([]);
    expect(await verdict([STRICT, ...web.all, route, foreign], route)).toEqual(["deny"]);
  });

  test("may go if it is a canary, and is not replaced by one", async () => {
    const annotations = {
      "nginx.ingress.kubernetes.io/canary": "true",
      "nginx.ingress.kubernetes.io/canary-weight": "10",
    };
    const canary = annotated(named(route, "canary"), annotations);
    expect(await verdict([STRICT, ...web.all, canary], canary)).toEqual([]);
    expect(await verdict([STRICT, ...web.all, canary, route], route)).toEqual(["deny"]);
  });

  test("says how to make Argo CD prune last", async () => {
    const by = { user: "system:serviceaccount:argocd:argocd-application-controller" };
    expect(await wording(world([STRICT, ...web.all]).delete(web.service, by), RULE)).toMatch(/PruneLast=true/);
  });
});

describe("what a template names", () => {
  const pod = {
    serviceAccountName: "runner",
    volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }],
  };
  const envFrom = [{ secretRef: { name: "login" } }, { configMapRef: { name: "extra", optional: true } }];
  const { all } = app("web", { pod, container: { envFrom } });
  const login = manifest("Secret", "login", { data: { password: "aHVudGVyMg==" } });

  test.each([login, manifest("ServiceAccount", "runner"), manifest("PersistentVolumeClaim", "data")])(
    "a $kind gets one finding: a warning, or under strict a denial",
    async (object) => {
      expect(await outcome(world(all).delete(object))).toEqual(["warn strands-workloads"]);
      expect(await outcome(world([STRICT, ...all]).delete(object))).toEqual([`deny ${RULE}`]);
    },
  );

  test("no value of a Secret is in the change or the verdict", async () => {
    const { changeOf, delete: remove } = world([STRICT, ...all]);
    expect(JSON.stringify([changeOf("DELETE", login), await remove(login)])).not.toContain("aHVudGVyMg");
  });

  test("an optional one, or another of the same name, goes in silence", async () => {
    for (const object of [manifest("ConfigMap", "extra"), manifest("ConfigMap", "login")]) {
      expect(await outcome(world([STRICT, ...all]).delete(object))).toEqual([]);
    }
  });

  test.each(["helm.sh/hook", "argocd.argoproj.io/hook"])(
    "a %s, which its tool makes anew, goes in silence",
    async (key) => {
      const { delete: remove } = world([STRICT, ...web.all]);
      expect(await outcome(remove(annotated(settings, { [key]: "pre-upgrade" })))).toEqual([]);
      expect(await outcome(remove(annotated(STRICT, { [key]: "pre-install" })))).toEqual([`deny ${RULE}`]);
    },
  );

  test("what Kubernetes makes anew goes in silence", async () => {
    const container = { envFrom: [{ configMapRef: { name: "kube-root-ca.crt" } }] };
    const { delete: remove } = world([
      STRICT,
      ...app("web", { container, pod: { serviceAccountName: "default" } }).all,
    ]);
    expect(await outcome(remove(manifest("ConfigMap", "kube-root-ca.crt")))).toEqual([]);
    expect(await outcome(remove(manifest("ServiceAccount", "default")))).toEqual([]);
  });

  test("only warns for a workload that does not serve, and for an operator's ReplicaSet", async () => {
    const worker = ready(workload("DaemonSet", "agent", { pod }), 2);
    const revision = ownedBy(ready(workload("ReplicaSet", "api", { pod })), cache);
    for (const objects of [[worker], [revision, service("api", { app: "api" })]]) {
      const deleted = world([STRICT, ...objects]).delete(manifest("ServiceAccount", "runner"));
      expect(await outcome(deleted)).toEqual(["warn strands-workloads"]);
    }
  });
});

describe("scaling a serving app to zero", () => {
  const park = (objects, before = web.workload, by?) => outcome(world(objects).update(before, scaledTo(before, 0), by));

  test("is silent by default, and refused under strict", async () => {
    expect(await park(web.all, web.workload, TOOL)).toEqual([]);
    expect(await park([STRICT, ...web.all])).toEqual(["deny service-cutover"]);
  });

  test("is refused beside a release that is at zero already", async () => {
    const [blue, green] = ["blue", "green"].map((color) => app(`web-${color}`, { labels: { app: "web", color } }));
    const idle = ready(scaledTo(green.workload, 0));
    expect(await park([STRICT, ...blue.all, idle], blue.workload)).toEqual(["deny service-cutover"]);
  });

  test("is left to autoscalers and operators, and to an app with no Service", async () => {
    const keda = { user: "system:serviceaccount:keda:keda-operator" };
    expect(await park([STRICT, ...web.all], web.workload, keda)).toEqual([]);
    expect(await park([STRICT, ...web.all], ownedBy(web.workload, cache), TOOL)).toEqual([]);
    expect(await park([STRICT, web.workload, web.set, ...web.pods])).toEqual([]);
  });
});

test.for([
  ["an update has restarted", "3", [STRICT], ["deny"]],
  ["has never served", "1", [STRICT], []],
  ["is not strict", "3", [], []],
])("the account of an app with no ready pod that %s", async ([, revision, around, expected]) => {
  const annotations = { "deployment.kubernetes.io/revision": revision };
  const { workload, service: front } = app("web", { annotations, pod: { serviceAccountName: "runner" } });
  const account = manifest("ServiceAccount", "runner");
  const cluster = world([{ ...workload, status: {} }, front, account, ...around]);
  expect(await outcome(cluster.delete(account), RULE)).toEqual(expected);
});
