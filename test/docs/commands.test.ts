/** The manual's shell samples: those of `curl` are run, and those of `longhaul` are held to its help. */

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { runCli } from "../support/process.ts";
import { program } from "../support/programs.ts";
import { startServer } from "../support/server.ts";
import { blocksOf } from "./pages.ts";

const SAMPLES = blocksOf("sh");

/** What each sample that begins with `curl` prints. */
const PRINTS = {
  "docs/a2a-0.3.md#a2a-03": '"state":"completed"',
  "docs/operating.md#the-api": '"state":"TASK_STATE_FAILED"',
  "docs/protocol.md#endpoints": "TASK_STATE_COMPLETED",
  "docs/protocol.md#credentials": '"history"',
};

async function run(task) {
  if (task.input.text === "fail") task.fail("As asked");
  if (task.input.text === "authorize") await task.authorize("NAME", "Sign in");
}

test.skipIf(!(await program("curl")))("each curl sample gets its answer", async () => {
  const { server, wire } = await startServer({ name: "digest", run });
  await wire.send("fail");
  const { id } = await wire.send("authorize");
  const env = { PATH: process.env.PATH, LONGHAUL_OPERATOR_TOKEN: server.operatorToken };
  const samples = SAMPLES.filter(({ code }) => code.startsWith("curl"));
  expect(samples.map(({ name }) => name).sort()).toEqual(Object.keys(PRINTS).sort());

  for (const { name, code } of samples) {
    expect(code).toContain("http://127.0.0.1:4100");
    const script = code.replace("http://127.0.0.1:4100", server.url).replace("/ID/", `/${id}/`);
    const { stdout } = await promisify(execFile)("sh", ["-ec", script], { env });
    expect(stdout, name).toContain(PRINTS[name]);
  }
});

test("each command and flag of the samples is one that longhaul has", async () => {
  const CALL = /\blonghaul ((?:(?:task|card|config) )?[a-z]+)([^|#\n]*)/g;
  const calls = SAMPLES.flatMap(({ code }) => [...code.matchAll(CALL)]);
  expect(calls.length).toBeGreaterThan(20);

  for (const command of new Set(calls.map(([, each]) => each))) {
    const { stdout } = await runCli([...command.split(" "), "--help"]);
    expect(stdout).toContain(`Usage: longhaul ${command} `);
    const flagsIn = (text) => text.match(/(?<= )--?[a-z][\w-]*/g) ?? [];
    const used = calls.flatMap(([, each, rest]) => (each === command ? flagsIn(rest) : []));
    const offered = flagsIn(stdout);
    expect(
      used.filter((flag) => !offered.includes(flag)),
      command,
    ).toEqual([]);
  }
});
