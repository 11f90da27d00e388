/** Two agents that ask, then write until the file `STAGE/go` exists. `STAGE/journal` says what ran where. */

import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fromExecutor } from "longhaul/sdk";
import { executorOf } from "./publisher.mjs";

const { STAGE } = process.env;
const note = (what) => appendFileSync(join(STAGE, "journal"), `${what}\n`);

async function run({ context, begin, chunk, status }) {
  note(`execute ${context.taskId}`);
  begin();
  if (!context.task) {
    chunk("asked ");
    return status("INPUT_REQUIRED", "Which film?");
  }

  chunk("one ");
  chunk("notes", { id: randomUUID() });
  while (!existsSync(join(STAGE, "go"))) await sleep(10);
  chunk("two", { lastChunk: true });
  status("COMPLETED");
}

const executor = executorOf(run, () => note("cancelTask"));

export default {
  agents: ["fail", "rerun"].map((name) => fromExecutor(executor, { name }, { afterCrash: name })),
};
