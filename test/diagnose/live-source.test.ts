import { expect, test } from "vitest";
import { LiveSource } from "../../src/diagnose/live-source.js";
import { node } from "../support/fixtures.js";

/** An API server with `count` nodes, of which every tenth is in the pool "batch". */
function sourceWith(count) {
  const nodes = Array.from({ length: count }, (_, i) => node(`n${i}`, { labels: { pool: i % 10 ? "web" : "batch" } }));
  const request = async (_method, path) => {
    const { pathname, searchParams } = new URL(path, "https://localhost");
    const named = nodes.find(({ metadata }) => pathname.endsWith(`/${metadata.name}`));
    const selector = searchParams.get("labelSelector");
    const matching = nodes.filter(({ metadata }) => selector === null || selector === `pool=${metadata.labels.pool}`);
    const items = matching.slice(0, Number(searchParams.get("limit")));
    return named ?? { items, metadata: { continue: items.length < matching.length ? "more" : undefined } };
  };
  return new LiveSource({ request });
}

test.each([
  [20, {}, 20, true],
  [20, { pool: "absent" }, 20, true],
  [1000, { pool: "batch" }, 100, true],
  [1000, {}, 501, false],
])("of %i nodes, %j reads %i; the rules may take them for all: %s", async (count, labels, read, isComplete) => {
  const source = sourceWith(count);
  expect(await source.sampleNodes(labels, ["n0", `n${count - 10}`])).toHaveLength(read);
  expect(source.state.cluster.list("Node")).toHaveLength(isComplete ? read : 0);
  expect(source.unseen()).toEqual(isComplete ? [] : [expect.stringContaining("nodes past the first 500")]);
});

test("a node's pods come from the API server's cache, and a workload's are read consistently", async () => {
  const versions = [];
  const { cluster } = new LiveSource({ list: async (_path, { resourceVersion }) => versions.push(resourceVersion) })
    .state;
  await cluster.read({ kind: "Pod", namespace: "", nodeName: "n0" });
  await cluster.read({ kind: "Pod", namespace: "shop" });
  expect(versions).toEqual(["0", undefined]);
});

test("Secrets are listed as metadata, and in no other form", async () => {
  const asked = [];
  const request = async (_method, path, { accept }) =>
    asked.push(path, accept) && { items: [{ metadata: { name: "a" } }] };
  expect(await new LiveSource({ request }).secretsLabelled("owner=helm", "shop")).toMatchObject([{ name: "a" }]);
  expect(asked).toEqual([
    "/api/v1/namespaces/shop/secrets?labelSelector=owner%3Dhelm",
    "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io",
  ]);
});
