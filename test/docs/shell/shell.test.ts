/** Every shell sample of the manual is run as it is written, and does what its page says. */

import { expect, test } from "vitest";
import { program } from "../../support/programs.ts";
import { blocksOf } from "../pages.ts";
import { CALLS } from "./checks/calls.ts";
import { CLONE } from "./checks/clone.ts";
import { SERVERS } from "./checks/servers.ts";
import { STORES } from "./checks/stores.ts";
import { LEFT_OUT, runnablePartOf } from "./left-out.ts";
import { commandsOf, foreignAddresses, Terminal } from "./terminal.ts";

/** A check is named for a section, and is given a terminal and each of the section's samples. */
const CHECKS = { ...CALLS, ...CLONE, ...SERVERS, ...STORES };
const SAMPLES = blocksOf("sh");
const HAS_TOOLS = (await program("curl")) && (await program("jq"));

const samplesIn = (name) => SAMPLES.filter(({ section }) => section === name);

test("each shell sample has a check, and each check a sample", () => {
  const runnable = SAMPLES.filter((sample) => commandsOf(runnablePartOf(sample)).length > 0);

  expect(new Set(Object.keys(CHECKS))).toEqual(new Set(runnable.map(({ section }) => section)));
});

test.for(LEFT_OUT)("%s still has %s, which is left out", ([section, command]) => {
  expect(samplesIn(section).map(({ code }) => code)).toContainEqual(expect.stringMatching(command));
});

test("a sample that names another host, or a fixed port, is not run", async () => {
  const script = "x https://a.example.com/b -a localhost:4100 --port 8080 --host 0.0.0.0";

  expect(foreignAddresses(script)).toEqual(["a.example.com", "localhost:4100", "8080", "0.0.0.0"]);
  expect(foreignAddresses("x -a http://b.example.com/c; curl localhost:4100/d")).toEqual([
    "b.example.com",
    "localhost:4100",
  ]);
  await expect(new Terminal().run("true --port 8080")).rejects.toThrow("8080");
});

for (const [section, check] of Object.entries(CHECKS)) {
  test.skipIf(!HAS_TOOLS)(`${section} runs`, async () => {
    const [terminal, samples] = [new Terminal(), samplesIn(section).map(runnablePartOf)];
    await check(terminal, ...samples);

    const untyped = samples.flatMap(commandsOf).filter((line) => !terminal.typed.includes(line));
    expect(untyped).toEqual([]);
  });
}
