/** The packed tarball in a new project, which has its dependencies and none of those for development. */

import { execFile } from "node:child_process";
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, posix } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const project = mkdtempSync(join(tmpdir(), "longhaul-"));
const cli = join(project, "node_modules/longhaul", manifest.bin.longhaul);
const tool = (name) => join(ROOT, "node_modules/.bin", name);
let tarball;

async function run(command, ...args) {
  const { stdout } = await promisify(execFile)(command, args, { cwd: project }).catch((error) => {
    throw new Error(error.message + error.stdout);
  });
  return stdout;
}

beforeAll(async () => {
  // From a copy with no scripts: some versions of npm would build again, under the other tests.
  const copy = join(project, ".copy");
  for (const name of [...manifest.files, "README.md", "LICENSE", ".gitignore"]) {
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  }
  writeFileSync(join(copy, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  tarball = (await run("npm", "pack", "--silent", copy)).trim();

  // Linked, because installing would compile SQLite. gRPC's packages bring Node's types with them.
  for (const name of [...Object.keys(manifest.dependencies), "@types/node"]) {
    const link = join(project, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), link);
  }
  await run("tar", "xzf", tarball);
  renameSync(join(project, "package"), join(project, "node_modules/longhaul"));
  await run(process.execPath, cli, "init");
});

afterAll(() => rmSync(project, { recursive: true, force: true }));

test("publint finds nothing wrong", async () => {
  expect(await run(tool("publint"), "run", tarball, "--strict", "--level", "warning")).toContain(
    "All good",
  );
});

test("the types of every export resolve, for Node and for bundlers", async () => {
  const report = await run(tool("attw"), tarball, "--profile", "esm-only", "--format", "ascii");
  expect(report).toContain('"longhaul/testing"');
});

test("a strict project that imports every export type-checks, libraries included", async () => {
  const exports = Object.keys(manifest.exports).map(
    (path, index) => `export * as e${index} from "${posix.join("longhaul", path)}";\n`,
  );
  writeFileSync(join(project, "exports.ts"), exports.join(""));
  const strict = ["--skipLibCheck", "false", "--exactOptionalPropertyTypes"];
  const node = ["--module", "nodenext", "--lib", "es2023"];
  expect(await run(tool("tsc"), ...strict, ...node)).toBe("");
  expect(await run(process.execPath, tool("jiti"), "exports.ts")).toBe("");
});

test("the test that init writes passes", async () => {
  expect(await run(tool("jiti"), "agent.test.ts")).toMatch(/pass 3\n.*fail 0\n/);
});

test("the agent that init writes is served, with the dashboard, and can be called", async () => {
  const server = execFile(process.execPath, [cli, "serve", "agent.ts", "--port", "0"], {
    cwd: project,
  });
  onTestFinished(() => void server.kill("SIGKILL"));
  let output = "";
  for (const stream of [server.stdout, server.stderr])
    stream.on("data", (text) => (output += text));
  await expect.poll(() => output).toContain("Dashboard: ");

  const [, url, dashboard] = /listening on (\S+).*Dashboard: (\S+)/s.exec(output);
  expect(await run(process.execPath, cli, "send", "-a", url, "a b")).toContain("about 2 words?");
  const page = await fetch(dashboard);
  const script = await fetch(new URL(/src="(.+?\.js)"/.exec(await page.text())[1], page.url));
  expect(script.headers.get("content-type")).toContain("javascript");
});
