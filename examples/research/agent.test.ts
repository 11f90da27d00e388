import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { freePort } from "../../test/support/ports.ts";
import { spawnServer } from "../../test/support/process.ts";
import { startServer } from "../../test/support/server.ts";
import { freshStore } from "../../test/support/stores.ts";
import { tempDir } from "../../test/support/temp.ts";
import { artifactText, stateOf, statusText } from "../../test/support/wire.ts";
import research from "./agent.ts";
import { retriever } from "./retrieve.ts";
import summariser from "./summarise.ts";
import { verifier } from "./verify.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const HEAT = "- Yeast does not survive heat above 60 °C. [bread.md, line 3]";
const LAGER = "- Lager yeast \\<likes\\> the \\[cold\\]. [beer/my\\_notes.txt, line 1]";

/** A task over a small folder, with the specialists on a server of their own. */
async function begin(question = "What heat can yeast survive?") {
  const folder = join(tempDir(), "library");
  const write = (name, content) => writeFileSync(join(folder, name), content);
  mkdirSync(join(folder, "beer"), { recursive: true });
  write("bread.md", "# Bread\n\nKnead well. Yeast does not survive\nheat above 60 °C.\n");
  write("beer/my_notes.txt", "Lager yeast <likes> the [cold].\n\nHops are bitter.");
  write("../outside.md", "Yeast is private.");

  const { server } = await startServer([retriever(folder), summariser, verifier(folder)]);
  const remotes = Object.fromEntries(server.agents.map(({ name, url }) => [name, url]));
  const { wire } = await startServer(research, { remotes });
  const task = await wire.send(question);
  const answer = (content) => wire.send(content, { taskId: task.id });
  return { wire, task, write, remotes, answer };
}

test("drafts from the folder, waits for approval, and publishes with sources", async () => {
  const { task, answer } = await begin();
  expect(stateOf({ task })).toBe("INPUT_REQUIRED");
  expect(statusText(task)).toContain(`${HEAT}\n${LAGER}\n\n`);
  expect(task.artifacts ?? []).toEqual([]);

  await expect(answer("yes, but shorter")).rejects.toThrow('Answer "yes" to publish it');
  expect(artifactText(await answer(" Yes please! "), "report.md")).toBe(
    `# What heat can yeast survive?\n\n${HEAT}\n${LAGER}\n`,
  );
});

test("no publishes nothing", async () => {
  const task = await (await begin()).answer("No.");
  expect(stateOf({ task })).toBe("REJECTED");
  expect(task.artifacts ?? []).toEqual([]);
});

test("the verifier rejects a false edit, and passes a true one", async () => {
  const { answer } = await begin();
  const rejected = await answer(`${HEAT.replace("not ", "")}\n${LAGER}`);
  expect(stateOf({ task: rejected })).toBe("INPUT_REQUIRED");
  expect(statusText(rejected)).toContain('bread.md, line 3, does not say "Yeast does survive');

  const done = await answer(`${LAGER}\r\n\r\n${HEAT}\r\n`);
  expect(artifactText(done, "report.md")).toContain(`\n\n${LAGER}\n${HEAT}\n`);
});

test("a draft whose source has changed is never published, however often it is approved", async () => {
  const { answer, write } = await begin();
  write("bread.md", "# Bread\n\nYeast does not survive heat above 50 °C.\n");
  await answer("yes");
  await answer("yes");

  const task = await answer("yes");
  expect(stateOf({ task })).toBe("REJECTED");
  expect(statusText(task)).toContain("The verifier rejected the draft");
  expect(task.artifacts ?? []).toEqual([]);
});

test("the verifier takes whole sentences, at the right line, from its own folder only", async () => {
  const { wire, remotes } = await begin();
  const claims = [
    { text: "Knead well.", document: "bread.md", line: 3 },
    { text: "survive heat above 60 °C.", document: "bread.md", line: 3 },
    { text: "Hops are bitter.", document: "beer/my_notes.txt", line: 1 },
    { text: "Yeast is private.", document: "../outside.md", line: 1 },
  ];
  const { artifacts } = await wire.at(remotes.verify).send([{ data: { claims } }]);
  expect(artifacts[0].parts[0].data.problems).toEqual([
    'bread.md, line 3, does not say "survive heat above 60 °C."',
    'beer/my_notes.txt, line 1, does not say "Hops are bitter."',
    "There is no document named ../outside.md.",
  ]);
  expect(statusText(await wire.at(remotes.verify).send("hello"))).toContain("Send a data part");
});

test("says when nothing was found, and names the files that it could not read", async () => {
  const { wire, write } = await begin();
  write("old.txt", Buffer.from("café", "latin1"));
  const task = await wire.send("What is private in ../outside.md?");
  expect(stateOf({ task })).toBe("REJECTED");
  expect(statusText(task)).toMatch(/^No document says.*Not read: old.txt is not UTF-8/s);
});

test("npm start serves every example on any port, and research outlives a crash", async () => {
  const { scripts } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const args = scripts.start.split(" serve ")[1].split(" ");
  args.push("--port", `${await freePort()}`, "--store", await freshStore());
  const start = () => spawnServer(args, { cwd: ROOT });

  const first = await start();
  await expect
    .poll(() => first.output.stdout.match(/(?<=^ {2})\w+(?= {2,}http)/gm)?.join(" "))
    .toBe("digest research retrieve summarise verify assistant");
  const wire = first.wire.at(`${first.url}/agents/research`);
  const { id: taskId } = await wire.send("What happens to a step after a crash?");
  await first.kill();

  await start();
  const report = artifactText(await wire.send("yes", { taskId }), "report.md");
  expect(report).toMatch(/^- .*crash.* \[\w+\.md, line \d+\]$/m);
});
