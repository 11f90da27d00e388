import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli } from "../support/process.ts";
import { tempDir } from "../support/temp.ts";

test("init writes nothing where one of its source files exists", async () => {
  const cwd = tempDir();
  writeFileSync(join(cwd, "agent.test.ts"), "mine");

  const { code, stderr } = await runCli(["init"], { cwd });
  expect(stderr).toContain("agent.test.ts already exists");
  expect([code, readdirSync(cwd)]).toEqual([1, ["agent.test.ts"]]);
  expect(readFileSync(join(cwd, "agent.test.ts"), "utf8")).toBe("mine");
});

test("init keeps a project's own settings, and says what they lack", async () => {
  const folder = tempDir();
  const own = { "package.json": "{}", ".gitignore": "dist\n" };
  for (const [name, text] of Object.entries(own)) writeFileSync(join(folder, name), text);

  const { code, stdout } = await runCli(["init", folder]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/Wrote .*agent\.ts\n.*Add \.longhaul\/ to \.gitignore.*npm install \//s);
  for (const [name, text] of Object.entries(own)) {
    expect(readFileSync(join(folder, name), "utf8")).toBe(text);
  }
});

test("init given a file asks for a folder, and serve given a folder asks for a file", async () => {
  const cwd = tempDir();
  writeFileSync(join(cwd, "agent.ts"), "mine");

  const init = await runCli(["init", "agent.ts"], { cwd });
  expect([init.code, init.stderr]).toEqual([
    1,
    expect.stringContaining("agent.ts is not a folder"),
  ]);
  const serve = await runCli(["serve", "."], { cwd });
  expect([serve.code, serve.stderr]).toEqual([1, expect.stringContaining("it is a folder")]);
  expect(readdirSync(cwd)).toEqual(["agent.ts"]);
});
