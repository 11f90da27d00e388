import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { crashTest, testAgent } from "longhaul/testing";
import { expect, test } from "vitest";
import { freePort } from "../../test/support/ports.ts";
import { spawnServer } from "../../test/support/process.ts";
import { freshStore } from "../../test/support/stores.ts";
import { tempDir } from "../../test/support/temp.ts";
import { artifactText } from "../../test/support/wire.ts";
import research from "./agent.ts";
import { retriever } from "./retrieve.ts";
import summariser from "./summarise.ts";
import { verifier } from "./verify.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const QUESTION = "What heat can yeast survive?";
const HEAT = "- Yeast does not survive heat above 60 °C. [bread.md, line 3]";
const LAGER = "- Lager yeast \\<likes\\> the \\[cold\\]. [beer/my\\_notes.txt, line 1]";

/** A small folder, and the three specialists that work on it. */
function library() {
  const folder = join(tempDir(), "library");
  const write = (name, content) => writeFileSync(join(folder, name), content);
  mkdirSync(join(folder, "beer"), { recursive: true });
  write("bread.md", "# Bread\n\nKnead well. Yeast does not survive\nheat above 60 °C.\n");
  write("beer/my_notes.txt", "Lager yeast <likes> the [cold].\n\nHops are bitter.");
  write("../outside.md", "Yeast is private.");

  const delegates = {
    retrieve: retriever(folder),
    summarise: summariser,
    verify: verifier(folder),
  };
  return { delegates, write, ask: (question) => testAgent(research, { delegates }).send(question) };
}

test("drafts from the folder, waits for approval, and publishes with sources", async () => {
  const task = await library().ask(QUESTION);
  expect(task.question.text).toContain(`${HEAT}\n${LAGER}\n\n`);
  expect(task.artifacts).toEqual([]);

  await expect(task.answer("yes, but shorter")).rejects.toThrow('Answer "yes" to publish it');
  await task.answer(" Yes please! ");
  expect(task.textOf("report.md")).toBe(`# ${QUESTION}\n\n${HEAT}\n${LAGER}\n`);
});

test("a crash at any point changes nothing, and no specialist works twice", () =>
  crashTest(
    research,
    async (agent) => {
      const task = await agent.send(QUESTION);
      expect((await task.answer("yes")).text).toContain(HEAT);
      for (const name of ["retrieve", "summarise", "verify"]) {
        expect(await agent.delegated(name)).toHaveLength(1);
      }
    },
    { delegates: library().delegates },
  ));

test("no publishes nothing", async () => {
  const task = await library().ask(QUESTION);
  expect(await task.answer("No.")).toMatchObject({ state: "TASK_STATE_REJECTED", artifacts: [] });
});

test("the verifier rejects a false edit, and passes a true one", async () => {
  const task = await library().ask(QUESTION);
  await task.answer(`${HEAT.replace("not ", "")}\n${LAGER}`);
  expect(task.question.text).toContain('bread.md, line 3, does not say "Yeast does survive');

  await task.answer(`${LAGER}\r\n\r\n${HEAT}\r\n`);
  expect(task.text).toContain(`\n\n${LAGER}\n${HEAT}\n`);
});

test("a draft whose source has changed is never published, however often it is approved", async () => {
  const { ask, write } = library();
  const task = await ask(QUESTION);
  write("bread.md", "# Bread\n\nYeast does not survive heat above 50 °C.\n");
  for (let round = 0; round < 3; round++) await task.answer("yes");

  expect(task).toMatchObject({ state: "TASK_STATE_REJECTED", artifacts: [] });
  expect(task.reason).toContain("The verifier rejected the draft");
});

test("the verifier takes whole sentences, at the right line, from its own folder only", async () => {
  const verify = testAgent(library().delegates.verify);
  const claims = [
    { text: "Knead well.", document: "bread.md", line: 3 },
    { text: "survive heat above 60 °C.", document: "bread.md", line: 3 },
    { text: "Hops are bitter.", document: "beer/my_notes.txt", line: 1 },
    { text: "Yeast is private.", document: "../outside.md", line: 1 },
  ];
  expect((await verify.send({ claims })).data.problems).toEqual([
    'bread.md, line 3, does not say "survive heat above 60 °C."',
    'beer/my_notes.txt, line 1, does not say "Hops are bitter."',
    "There is no document named ../outside.md.",
  ]);
  expect((await verify.send("hello")).reason).toContain("Send a data part");
});

test("says when nothing was found, and names the files that it could not read", async () => {
  const { ask, write } = library();
  write("old.txt", Buffer.from("café", "latin1"));
  const task = await ask("What is private in ../outside.md?");
  expect(task.state).toBe("TASK_STATE_REJECTED");
  expect(task.reason).toMatch(/^No document says.*Not read: old.txt is not UTF-8/s);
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
