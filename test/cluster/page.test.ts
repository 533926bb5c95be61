import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { toPage } from "../../src/cluster/page.js";

const read = (text) => {
  const { metadata, items } = toPage(Buffer.from(text));
  return { metadata, items: [...items] };
};
const metadata = { resourceVersion: "7", continue: "abc" };

/** Claim templates begin as items do, and users' text may hold anything. */
const item = fc
  .tuple(fc.constantFrom(',{"metadata":', "]}", "\\", "é😀"), fc.nat(4000), fc.nat(3))
  .map(([text, length, claims]) => ({
    metadata: { annotations: { note: text.repeat(length) } },
    spec: { volumeClaimTemplates: Array.from({ length: claims }, () => ({ metadata: { name: text } })) },
  }));

test("a page gives what JSON.parse gives, however the server lays it out", () => {
  const layouts = [
    (items) => JSON.stringify({ kind: "StatefulSetList", metadata, items }),
    (items) => JSON.stringify({ items, kind: "List", metadata }),
    (items) => JSON.stringify({ metadata, items }, null, 2),
    (items) =>
      `{"metadata":${JSON.stringify(metadata)},"items":[${items.map((each) => `${JSON.stringify(each)}\n`)}]}\n`,
  ];
  const property = fc.property(fc.array(item, { maxLength: 30, size: "max" }), (items) => {
    for (const layOut of layouts) expect(read(layOut(items))).toEqual({ metadata, items });
  });
  fc.assert(property, { seed: 3, numRuns: 30 });
});

test("managedFields are left out, and text that looks like them is not", () => {
  const text = fc.array(fc.constantFrom('"managedFields":[', "]", "[", '"', "\\", "},")).map((parts) => parts.join(""));
  const property = fc.property(text, text, (note, key) => {
    const managedFields = [{ manager: key, fieldsV1: { [`k:${key}`]: {} } }];
    const object = (fields) => ({ metadata: { annotations: { note }, managedFields: fields }, spec: { args: [note] } });
    expect(read(JSON.stringify({ metadata, items: [object(managedFields)] })).items).toEqual([object(null)]);
  });
  fc.assert(property, { seed: 3 });
});

test("a list whose items are null is empty", () => {
  expect(read(JSON.stringify({ metadata, items: null }))).toEqual({ metadata, items: [] });
});

test("a page that is cut short, or broken, is an error and never a shorter list", () => {
  const items = Array.from({ length: 40 }, () => ({ metadata: { name: "x".repeat(4000) }, spec: { ports: [80] } }));
  const text = JSON.stringify({ metadata, items });
  for (const length of [10, 100, 50_000, text.length - 3, text.length - 1]) {
    expect(() => read(text.slice(0, length))).toThrow(SyntaxError);
  }
  expect(() => read(text.replace('"spec"', "spec"))).toThrow(SyntaxError);
});

test.each([
  ["many items are parsed in short pieces", 2000, 1, 0.02],
  ["one item that is full of look-alikes is parsed a few times at most", 1, 20_000, 1],
])("%s", (_, count, claims, longestShare) => {
  const volumeClaimTemplates = Array.from({ length: claims }, () => ({ metadata: { name: "x".repeat(60) } }));
  const items = Array.from({ length: count }, () => ({ metadata: { uid: "x".repeat(1000) }, volumeClaimTemplates }));
  const text = JSON.stringify({ metadata, items });
  const parse = vi.spyOn(JSON, "parse");
  const page = read(text);
  const lengths = parse.mock.calls.map(([piece]) => piece.length);
  parse.mockRestore();
  expect(page.items).toHaveLength(count);
  expect(Math.max(...lengths)).toBeLessThanOrEqual(text.length * longestShare);
  expect(lengths.reduce((sum, length) => sum + length)).toBeLessThan(text.length * 3);
});
