import assert from "node:assert/strict";
import type { Bench } from "../../harness/bench.ts";
import { longhaul, withFlags } from "../../harness/contenders.ts";
import { type Job, shortTask } from "../../harness/jobs.ts";
import type { Load } from "../../harness/load.ts";
import { measure } from "../../harness/measure.ts";
import { ALLOW_RECEIVER, webhookReceiver } from "../../interfaces/webhook.ts";
import type { Findings } from "../../report/findings.ts";
import { figureCells, figureHeadings, table } from "../../report/table.ts";

const CLIENTS: number = 64;

const everyEvent: Job = {
  request: shortTask.request,
  units: (posts) => posts.length,
  check(seed, posts) {
    shortTask.check(seed, posts);
    assert.deepEqual(
      posts.map((event) => Object.values(event)[0].metadata.generation),
      posts.map((_, index) => index + 1),
    );
  },
};

/** Each client starts its next task when the last has been delivered. The tasks' own cost is included. */
export async function webhooks(bench: Bench): Promise<Findings> {
  const contenders = [longhaul("SQLite"), longhaul("PostgreSQL")];
  const dial = await webhookReceiver();
  const loads: Load[] = [];
  for (const contender of contenders) {
    const server = await bench.start(withFlags(contender, ...ALLOW_RECEIVER));
    loads.push({ server, dial, job: everyEvent, clients: CLIENTS });
  }

  const figures = await measure(bench.brief, loads);
  const rows = figures.map((each, index) => [`${contenders[index]?.name}`, ...figureCells(each)]);
  const title = `Signed webhooks of short tasks to one receiver, ${CLIENTS} clients`;
  return { tables: [table(title, ["Server", ...figureHeadings("deliveries")], rows)] };
}
