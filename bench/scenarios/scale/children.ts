/** The children are held in a second process until their parent is parked, and then all let go. */

import type { Bench } from "../../harness/bench.ts";
import { countTasks } from "../../harness/calls.ts";
import { openStore } from "../../harness/clones.ts";
import { longhaul } from "../../harness/contenders.ts";
import { gather } from "../../harness/gathering.ts";
import { timeOf } from "../../harness/measure.ts";
import { probe, type Server } from "../../harness/server.ts";
import { until } from "../../harness/until.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, table } from "../../report/table.ts";

const CHILDREN: number = 1000;
const MOST_WAKE_UPS: number = 5;

export async function children(bench: Bench): Promise<Findings> {
  const count = bench.scaled(CHILDREN);
  const nursery = await bench.start(longhaul("SQLite", "gated.ts"));
  const parent = await bench.start(longhaul("SQLite", "fan-out.ts"));

  const gathering = gather(parent, nursery, count);
  const isReady = async (): Promise<boolean> =>
    (await countTasks(nursery, "TASK_STATE_WORKING")) === count && isParked(parent);
  await Promise.race([gathering, until("the parent is parked", isReady)]);

  await probe(parent, "watchLoop");
  nursery.process.kill("SIGUSR2");
  const ms = await timeOf(() => gathering);
  const stall = await probe(parent, "longestStall");
  const wakeUps = await gathering;

  const work = `${figure(count)} children ending together`;
  const headings = ["Children", "Parent's wake-ups", "Until it has ended, ms", "Stall ms"];
  return {
    tables: [table(work, headings, [[count, wakeUps, ms, stall].map(figure)])],
    verdicts: [
      {
        work,
        target: `at most ${MOST_WAKE_UPS} wake-ups of the parent`,
        measured: `${wakeUps}`,
        isMet: wakeUps <= MOST_WAKE_UPS,
      },
    ],
  };
}

/** No interface shows a lease. */
function isParked({ store }: Server): boolean {
  const db = openStore(store, { readonly: true });
  const row = db.prepare("SELECT 1 FROM tasks WHERE parent_id IS NULL AND holder IS NULL").get();
  db.close();
  return row !== undefined;
}
