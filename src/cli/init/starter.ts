/** The files of a new project. */

const AGENT: string = `import { defineAgent } from "longhaul";

export default defineAgent({
  name: "report",
  description: "Writes a report once a person agrees",

  async run(task) {
    // A step's result is stored, so a step that has finished is not run again after a restart.
    const words = await task.step("read", () => task.input.text.trim().split(/\\s+/));

    // The task is parked here until the answer comes, and outlives the server meanwhile.
    const answer = await task.ask("approve", \`Write about \${words.length} words? (yes or no)\`);
    if (!/^y(es)?$/i.test(answer.text.trim())) return task.reject("Not approved");

    await task.step("write", async (step) => {
      const report = step.artifact("report.md");
      for (const word of words) await report.append(\`- \${word}\\n\`);
    });
  },
});
`;

const TEST: string = `import assert from "node:assert/strict";
import { test } from "node:test";
import { crashTest, testAgent } from "longhaul/testing";
import agent from "./agent.js";

test("writes the report once it is approved", async () => {
  const task = await testAgent(agent).send("one two");
  assert.match(task.question?.text ?? "", /2 words/);

  await task.answer("yes");
  assert.equal(task.state, "TASK_STATE_COMPLETED");
  assert.equal(task.text, "- one\\n- two\\n");
});

test("writes nothing if it is refused", async () => {
  const task = await testAgent(agent).send("one two");
  await task.answer("no");
  assert.equal(task.state, "TASK_STATE_REJECTED");
  assert.equal(task.text, "");
});

test("survives a crash at any point", async () => {
  await crashTest(agent, async (tested) => (await tested.send("one two")).answer("yes"));
});
`;

export const CODE: Readonly<Record<string, string>> = { "agent.ts": AGENT, "agent.test.ts": TEST };

/** A project that has one of these already keeps its own. */
export const SETTINGS: Readonly<Record<string, string>> = {
  "package.json": json({
    private: true,
    type: "module",
    scripts: {
      start: "longhaul serve agent.ts",
      dev: "longhaul serve agent.ts --watch",
      test: "jiti agent.test.ts",
    },
    allowScripts: { "better-sqlite3": true, protobufjs: false },
  }),
  "tsconfig.json": json({
    compilerOptions: {
      target: "es2023",
      module: "preserve",
      types: ["node"],
      strict: true,
      noEmit: true,
      allowImportingTsExtensions: true,
    },
  }),
  ".gitignore": "node_modules/\n.longhaul/\n.env\n",
};

function json(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
