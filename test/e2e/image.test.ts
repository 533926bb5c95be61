// No container runtime is needed: the Dockerfile's own steps run here, each stage in a clean folder.
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { parseEnv } from "node:util";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { Api, Daemon, freePort, loopbackCertificate, run } from "../harness/index.js";

const root = mkdtempSync(join(tmpdir(), "rollguard-image-"));
afterAll(() => rmSync(root, { recursive: true }));

function copy(words, workdir) {
  const stage = words[0].match(/^--from=(.+)/)?.[1];
  const target = join(workdir, words.at(-1));
  for (const source of words.slice(stage ? 1 : 0, -1)) {
    if (!stage) expect(readFileSync(".dockerignore", "utf8").split("\n")).toContain(`!${source}`);
    const from = stage ? join(root, stage, source) : source;
    cpSync(from, statSync(from).isDirectory() ? target : join(target, basename(source)), { recursive: true });
  }
}

/** Returns the last stage's settings. Its file system is `<root>/image`. */
async function build() {
  let [stage, workdir, settings] = ["", "", {}];
  for (const line of readFileSync("Dockerfile", "utf8").match(/^[A-Z].*/gm)) {
    const [instruction, ...words] = line.split(" ");
    if (instruction === "FROM") [stage, settings] = [words[2] ?? "image", {}];
    if (instruction === "WORKDIR") workdir = join(root, stage, words[0]);
    if (instruction === "COPY") copy(words, workdir);
    if (instruction === "RUN") {
      const env = { npm_config_prefer_offline: "true", npm_config_audit: "false" };
      expect(await run(words[0], words.slice(1), { cwd: workdir, env })).toMatchObject({ code: 0 });
    }
    const value = words.join(" ");
    settings[instruction] = instruction === "ENV" ? { ...settings.ENV, ...parseEnv(value) } : value;
  }
  return settings;
}

test("the Dockerfile's steps give a server that starts without node_modules", {
  timeout: 180_000,
}, async () => {
  const { USER, ENTRYPOINT, ENV } = await build();
  expect(USER).toMatch(/^[1-9]\d*:/);
  expect(existsSync(join(root, "image/app/node_modules"))).toBe(false);

  const { certFile, keyFile, ca } = await loopbackCertificate(root);
  const state = join(root, "state.yaml");
  writeFileSync(state, "{apiVersion: v1, kind: Namespace, metadata: {name: default}}");
  const port = await freePort();
  const flags = {
    host: "127.0.0.1",
    port,
    "metrics-port": await freePort(),
    "tls-cert": certFile,
    "tls-key": keyFile,
    state,
  };
  const args = ["serve", ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)];
  const main = join(root, "image", JSON.parse(ENTRYPOINT)[1]);
  const server = new Daemon(process.execPath, [main, ...args], join(root, "server.log"), ENV);
  const http = new Api(`https://127.0.0.1:${port}`, ca);
  onTestFinished(() => server.stop());
  await server.until("the server to be ready", async () => (await http.request("GET", "/readyz")).ok);
  expect(await server.stop("SIGTERM")).toBe(0);
});
