import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { spawnCli, spawnServer } from "../support/process.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText } from "../support/wire.ts";

const AGENT = `
  import { defineAgent } from "longhaul";
  import { word } from "../lib/word.ts";
  import { mark } from "../lib/mark.mjs";
  export default defineAgent({
    name: "watched",
    description: "A test",
    async run(task) {
      if (task.input.text === "park") await task.ask("go", "Go on?");
      return word + mark;
    },
  });
`;

function project(word) {
  const root = tempDir();
  /** As editors do: written beside the file, and moved over it. */
  const save = (name, text) => {
    const path = join(root, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}~`, text);
    renameSync(`${path}~`, path);
  };
  save("app/agent.ts", AGENT);
  save("lib/word.ts", word);
  save("lib/mark.mjs", 'export { mark } from "./inner.mjs";');
  save("lib/inner.mjs", 'export const mark = ".";');
  return { save, cwd: join(root, "app") };
}

test("--watch serves each save that loads, on one port, and a parked task outlives them all", async () => {
  const { save, cwd } = project('export const word: string = "one";');
  const { wire, url, output, kill } = await spawnServer(["agent.ts", "--watch"], { cwd });
  const reloads = () => output.stdout.split("Reloaded").length - 1;
  const failures = () => output.stderr.split("The last version is still served").length - 1;
  const served = async () => artifactText(await wire.send("go"));
  const parked = await wire.send("park");

  save("lib/word.ts", "export const word = {{");
  await expect.poll(failures).toBe(1);
  expect(output.stderr).toContain("word.ts:1");
  expect(await served()).toBe("one.");

  save("lib/word.ts", 'export { word } from "../app/new/word.ts";');
  await expect.poll(failures).toBe(2);
  save("app/new/word.ts", 'export const word = "two";');
  await expect.poll(reloads).toBe(1);
  expect(await served()).toBe("two.");

  save("app/.longhaul/notes.json", "{}");
  save("app/unrelated.ts", "");
  save("lib/inner.mjs", 'export const mark = "!";');
  await expect.poll(reloads).toBe(2);
  expect(artifactText(await wire.send("yes", { taskId: parked.id }))).toBe("two!");

  expect((await kill("SIGTERM")).code).toBe(0);
  expect([reloads(), failures()]).toEqual([2, 2]);
  await expect(fetch(url)).rejects.toThrow();
});

test("--watch takes up an options file that did not exist at the start", async () => {
  const { save, cwd } = project('export const word = "one";');
  const { wire, output } = await spawnServer(["agent.ts", "--watch"], { cwd });

  save("app/longhaul.config.ts", "export default { authenticate: () => undefined };");
  await expect.poll(() => output.stdout).toContain("Reloaded");
  await expect(wire.send("go")).rejects.toThrow("Credentials are missing");
});

test("--watch waits out a first version that is broken, and leaves no server when it is killed", async () => {
  const { save, cwd } = project("export const word = {{");
  const { output, kill } = spawnCli(["serve", "agent.ts", "--watch", "--port", "0"], { cwd });
  await expect.poll(() => output.stderr).toContain("Waiting for a change");

  save("lib/word.ts", 'export const word = "one";');
  await expect.poll(() => output.stdout).toContain("listening on");
  // This waits for the output to close, which the server shares.
  const { stdout } = await kill("SIGKILL");
  await expect(fetch(/listening on (\S+)/.exec(stdout)[1])).rejects.toThrow();
});
