/**
 * Every TypeScript sample of the manual compiles against the built package and does what its page
 * says, and every sample of output is true. The shell samples are in `shell/`.
 */

import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { tempDir } from "../support/temp.ts";
import { AGENTS } from "./checks/agents.ts";
import { CLIENTS } from "./checks/clients.ts";
import { OUTPUTS } from "./checks/outputs.ts";
import { SERVERS } from "./checks/servers.ts";
import { TESTS } from "./checks/tests.ts";
import { blocksOf, PAGES, ROOT } from "./pages.ts";
import { Project } from "./project.ts";

const SAMPLES = blocksOf("ts");
const CHECKS = { ...AGENTS, ...CLIENTS, ...SERVERS, ...TESTS };
const OUTPUT_LANGUAGES = ["json", "text", "http"];
const OUTPUT_SAMPLES = OUTPUT_LANGUAGES.flatMap((language) => blocksOf(language));
const LANGUAGES = ["ts", "sh", "nginx", ...OUTPUT_LANGUAGES];

const namesOf = (samples) => samples.map(({ name }) => name).sort();

const project = new Project(mkdtempSync(join(tmpdir(), "longhaul-")));

afterAll(() => rmSync(project.folder, { recursive: true, force: true }));

afterEach(() => {
  process.chdir(ROOT);
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
  vi.unstubAllEnvs();
});

test("each sample has a check, and each check a sample", () => {
  expect(Object.keys(CHECKS).sort()).toEqual(namesOf(SAMPLES));
  expect(Object.keys(OUTPUTS).sort()).toEqual(namesOf(OUTPUT_SAMPLES));
  // test/cluster/proxy.test.ts runs this one.
  expect(namesOf(blocksOf("nginx"))).toEqual(["docs/deployment.md#proxies"]);
});

test("no sample escapes by the name of its language", () => {
  const blocks = PAGES.flatMap((page) => page.blocks);

  expect(blocks.filter(({ language }) => !LANGUAGES.includes(language))).toEqual([]);
});

test("the samples type-check, where a wrong one does not", () => {
  const wrong = { name: "wrong", code: 'await task.step("no function");\n' };
  for (const sample of [...SAMPLES, wrong]) project.write(sample);

  const { stdout } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), ["--pretty", "false"], {
    cwd: project.folder,
    encoding: "utf8",
  });
  expect(stdout).toMatch(/^wrong\.ts\(1,\d+\): error TS2554: .*\n$/);
});

for (const sample of SAMPLES) {
  test(`${sample.name} runs`, async () => {
    // Samples write their files, and the default store, to the working directory.
    process.chdir(tempDir());
    expect.hasAssertions();
    await CHECKS[sample.name](
      (options) => project.run(sample, options),
      () => project.write(sample),
    );
  });
}

for (const { name, code } of OUTPUT_SAMPLES) test(`${name} is true`, () => OUTPUTS[name](code));
