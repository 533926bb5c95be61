import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { Api, loopbackCertificate, ROLLGUARD } from "../harness/index.js";

const dir = mkdtempSync(join(tmpdir(), "rollguard-serve-"));
afterAll(() => rmSync(dir, { recursive: true }));
const { certFile, keyFile, ca } = await loopbackCertificate(dir);
const junk = join(dir, "junk");
writeFileSync(junk, "mode: [secret");

const base = [
  "serve",
  "--host",
  "127.0.0.1",
  "--port",
  "0",
  "--metrics-port",
  "0",
  "--tls-cert",
  certFile,
  "--tls-key",
  keyFile,
];
const state = ["--state", "examples/cluster.yaml"];
const env = { PATH: process.env.PATH };
const example = (name) => JSON.parse(readFileSync(`examples/${name}.json`, "utf8"));

async function start(...flags) {
  const child = spawn(process.execPath, [ROLLGUARD, ...base, ...state, ...flags], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => child.kill("SIGKILL"));
  for await (const line of createInterface({ input: child.stdout })) {
    const { msg, url, metricsUrl } = JSON.parse(line);
    if (msg === "listening") return { child, url, metricsUrl, http: new Api(url, ca) };
  }
  throw new Error("rollguard did not start");
}

test("denies both example reviews from the example snapshot, and stops cleanly on SIGTERM", async () => {
  const { child, http, metricsUrl } = await start();
  const denial = async (name) => (await http.must("POST", "/validate", example(name))).response.status.message;
  expect(await denial("scale-down")).toMatch(/^\[unready-successor\].*4 Pending: Insufficient cpu/);
  expect(await denial("cpu-500")).toMatch(/^\[unit-mistake\].*500m/);
  expect(await (await fetch(`${metricsUrl}/metrics`)).text()).toContain('result="denied"} 2');
  child.stdout.resume();
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
});

test("with --client-ca, reviews need a certificate and probes do not", async () => {
  const { http, url } = await start("--client-ca", certFile);
  expect((await http.request("POST", "/validate", example("cpu-500"))).code).toBe(401);
  expect((await http.request("GET", "/readyz")).code).toBe(200);
  const options = {
    method: "POST",
    ca,
    cert: readFileSync(certFile),
    key: readFileSync(keyFile),
    headers: { "content-type": "application/json" },
  };
  const [response] = await once(
    request(`${url}/validate`, options).end(JSON.stringify(example("cpu-500"))),
    "response",
  );
  expect(response.resume().statusCode).toBe(200);
});

test.each([
  ["no cluster", [], /--kubeconfig or --state/],
  ["an unknown flag", [...state, "--prot", "1"], /unknown option '--prot'/],
  ["a bad port", [...state, "--port", "http"], /--port/],
  ["two sources", [...state, "--kubeconfig", junk], /cannot be used with/],
  ["a bad config", [...state, "--config", junk], /junk:\d/],
  ["a missing config", [...state, "--config", "missing.yaml"], /missing.yaml/],
  ["a bad certificate", [...state, "--tls-cert", junk], /junk/],
  ["a bad client CA", [...state, "--client-ca", junk], /--client-ca: .*junk is not a PEM certificate/],
  ["a bad kubeconfig", ["--kubeconfig", junk], /junk: /],
  ["a bad state file", ["--state", junk], /junk:\d/],
])("%s stops start-up with one line", (_, flags, cause) => {
  const { status, stderr } = spawnSync(process.execPath, [ROLLGUARD, ...base, ...flags], {
    env,
    encoding: "utf8",
    timeout: 20_000,
  });
  expect(stderr).toMatch(cause);
  expect(stderr).toMatch(/^rollguard: .*\n$/);
  expect(stderr).not.toContain("secret");
  expect(status).toBe(2);
});
