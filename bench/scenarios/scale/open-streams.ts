/** Each stream is on a parked task of its own. Half end with their task, and half are hung up. */

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Bench } from "../../harness/bench.ts";
import { mapAtMost, send, sending } from "../../harness/calls.ts";
import { longhaul } from "../../harness/contenders.ts";
import { artifactsOf } from "../../harness/jobs.ts";
import { probe } from "../../harness/server.ts";
import { stockStore } from "../../harness/stock.ts";
import { subscribe } from "../../harness/subscriber.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, table } from "../../report/table.ts";

const STREAMS: number = 10_000;
const AT_ONCE: number = 64;
const MOST_RESIDENT_MB: number = 500;
/** Of what the streams added to the live heap. Code that was compiled meanwhile stays. */
const MOST_KEPT: number = 0.1;
const SETTLE_MS: number = 2000;

export async function openStreams(bench: Bench): Promise<Findings> {
  const count = bench.scaled(STREAMS);
  const { store, parked } = await stockStore(bench, count + 1, count);
  const server = await bench.start(longhaul("SQLite"), store);
  const memory = async (): Promise<{ heap: number; resident: number }> => {
    const heap = await probe(server, "liveHeap");
    // Freed pages are given back by another thread.
    await sleep(SETTLE_MS * bench.scale);
    return { heap, resident: await probe(server, "resident") };
  };

  const before = await memory();
  const streams = await mapAtMost(AT_ONCE, parked, async (id) => {
    return { id, subscriber: await subscribe(server, id) };
  });
  const open = await memory();

  for (const { subscriber } of streams.splice(count / 2)) subscriber.hangUp();
  await mapAtMost(AT_ONCE, streams, async ({ id, subscriber }) => {
    await send(server, sending(id, { taskId: id }));
    const events = (await subscriber.arrivals()).map(({ event }) => event);
    assert.deepEqual(artifactsOf(events)[0]?.[0]?.data, { answers: [id], sum: 0 });
  });
  const closed = await memory();
  const peak = await probe(server, "peakResident");

  const work = `${figure(count)} open streams`;
  const kept = (closed.heap - before.heap) / (open.heap - before.heap);
  const rows = Object.entries({ Before: before, Open: open, Closed: closed });
  return {
    tables: [
      table(
        work,
        ["After a garbage collection", "Resident MB", "Live heap MB"],
        rows.map(([when, { heap, resident }]) => [when, figure(resident), figure(heap)]),
      ),
    ],
    verdicts: [
      {
        work,
        target: `under ${MOST_RESIDENT_MB} MB resident`,
        measured: `${figure(peak)} MB at the peak`,
        isMet: peak < MOST_RESIDENT_MB,
      },
      {
        work: "Those streams, closed",
        target: `under ${100 * MOST_KEPT}% of their live heap stays`,
        measured: `${figure(100 * kept)}%; ${figure(closed.resident)} MB resident`,
        isMet: kept < MOST_KEPT,
      },
    ],
  };
}
