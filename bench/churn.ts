// Memory under steady churn. A stand-in API server feeds the watches, since it can keep up a rate that etcd on a
// small machine cannot: objects are replaced by ones with new names, and every watch expires now and then.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import { type Manifest, pluralOf, sleep } from "../test/harness/index.js";
import {
  DEPLOYMENTS,
  fleetDeployment,
  fleetNode,
  fleetReplicaSet,
  NODES,
  surroundings,
  variedReviews,
} from "./fleet.js";
import { median, memoryOf, report, Workbench } from "./measure.js";

const { values: flags } = parseArgs({ options: { minutes: { type: "string", default: "15" } } });
const ROLLOUTS_A_SECOND = 10;
const EXPIRY_SECONDS = 180;

const bench = await Workbench.open();
const collections = new Map<string, Map<string, string>>();
const watches = new Map<string, { response?: ServerResponse; backlog: string[] }>();
let version = 1;

function send(resource: string, line: string): void {
  const watch = watches.get(resource);
  if (watch?.response) watch.response.write(line);
  else watch?.backlog.push(line);
}

function publish(type: "ADDED" | "DELETED", object: Manifest): void {
  const [resource, key] = [pluralOf(object.kind), `${object.metadata.namespace}/${object.metadata.name}`];
  const json = JSON.stringify({ ...object, metadata: { ...object.metadata, resourceVersion: `${++version}` } });
  const collection = collections.get(resource) ?? new Map();
  collections.set(resource, collection);
  if (type === "ADDED") collection.set(key, json);
  else collection.delete(key);
  send(resource, `{"type":"${type}","object":${json}}\n`);
}

const publishApp = (type: "ADDED" | "DELETED", index: number): void => {
  for (const object of [fleetDeployment(index), fleetReplicaSet(index, 1), fleetReplicaSet(index, 2)])
    publish(type, object);
};

const listings = new Map<string, string[]>();
const { certFile, keyFile } = bench.certificate;
const server = createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }, (request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? "", "https://localhost");
  const resource = pathname.split("/").at(-1) ?? "";
  const watch = watches.get(resource);
  if (searchParams.has("watch") && watch) {
    response.flushHeaders();
    response.write(watch.backlog.splice(0).join(""));
    watch.response = response;
    const end = (): void => {
      if (watch.response === response) watch.response = undefined;
      response.end();
    };
    setTimeout(end, Number(searchParams.get("timeoutSeconds")) * 1000);
    return;
  }
  const [from, limit] = [Number(searchParams.get("continue")), Number(searchParams.get("limit"))];
  const all = from > 0 ? (listings.get(resource) ?? []) : [...(collections.get(resource)?.values() ?? [])];
  if (from === 0 && limit > 1) {
    listings.set(resource, all);
    watches.set(resource, { backlog: [] });
  }
  const remainingItemCount = Math.max(all.length - from - limit, 0);
  const metadata = {
    resourceVersion: `${version}`,
    remainingItemCount,
    continue: remainingItemCount ? `${from + limit}` : "",
  };
  response.end(`{"metadata":${JSON.stringify(metadata)},"items":[${all.slice(from, from + limit).join(",")}]}`);
});
await once(server.listen(0, "127.0.0.1"), "listening");

for (const object of surroundings()) publish("ADDED", object);
for (let index = 0; index < NODES; index++) publish("ADDED", fleetNode(index));
for (let index = 0; index < DEPLOYMENTS; index++) publishApp("ADDED", index);

const cluster = {
  server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
  "certificate-authority": certFile,
};
const kubeconfig = {
  clusters: [{ name: "bench", cluster }],
  users: [{ name: "bench", user: { token: "none" } }],
  contexts: [{ name: "bench", context: { cluster: "bench", user: "bench" } }],
  "current-context": "bench",
};
const guard = await bench.rollguard("--kubeconfig", bench.file("kubeconfig", JSON.stringify(kubeconfig)));
const reviews = variedReviews(1000).map(({ body }) => JSON.parse(body));

const resident: number[] = [];
const heap: number[] = [];
for (let second = 0; second < Number(flags.minutes) * 60; second++) {
  const tick = sleep(1000);
  publish("DELETED", fleetNode(second));
  publish("ADDED", fleetNode(second + NODES));
  for (let index = second * ROLLOUTS_A_SECOND; index < (second + 1) * ROLLOUTS_A_SECOND; index++) {
    publishApp("DELETED", index);
    publishApp("ADDED", index + DEPLOYMENTS);
    await guard.http.must("POST", "/validate", reviews[index % reviews.length]);
  }
  if (second % EXPIRY_SECONDS === EXPIRY_SECONDS / 2) {
    for (const resource of watches.keys()) send(resource, '{"type":"ERROR","object":{"code":410}}\n');
  }
  const metric = await guard.scrape();
  heap.push(metric("nodejs_heap_size_used_bytes") / 2 ** 20);
  resident.push(memoryOf(guard, "VmRSS"));
  if (second % 60 === 59) {
    const least = Math.min(...heap.slice(-60)).toFixed(0);
    report(`Minute ${(second + 1) / 60}: least heap ${least} MiB, median resident`, median(resident.slice(-60)), "MiB");
  }
  await tick;
}
report("Objects in the cache", (await guard.scrape())("rollguard_cache_objects"), "");
// In the first third, code is still being compiled and the first relist claims its buffers.
const third = Math.floor(heap.length / 3);
const growth = (samples: number[], figure: (some: number[]) => number): number =>
  figure(samples.slice(-third)) / figure(samples.slice(third, -third));
// The least in use is what survives a collection. Resident memory also holds garbage, and pages that were freed.
const least = (some: number[]): number => Math.min(...some);
report("Least heap, last third against the middle one", growth(heap, least), "x", { atMost: 1.05 });
report("Median resident memory, likewise", growth(resident, median), "x", { atMost: 1.1 });
report("Peak memory", memoryOf(guard, "VmHWM"), "MiB", { atMost: 256 });
process.exit();
