import { randomUUID } from "node:crypto";
import type { Bench } from "./bench.ts";
import { send, sending } from "./calls.ts";
import { cloneTasks } from "./clones.ts";
import { longhaul } from "./contenders.ts";
import { stop } from "./server.ts";

/** A stopped SQLite store of servers/longhaul.ts. */
export interface Stock {
  store: string;
  /** The ids of short tasks that completed, and of tasks that are parked at their one question. */
  ended: string[];
  parked: string[];
  /** Of the order that every one of them was given. */
  seed: string;
}

/** The parked tasks are spread evenly among the others. There is at least one of each. */
export async function stockStore(bench: Bench, tasks: number, parked: number): Promise<Stock> {
  const server = await bench.start(longhaul("SQLite"));
  const { store } = server;
  const seed = randomUUID();
  const done = await send(server, sending({ kind: "short", seed }));
  const order = sending({ kind: "interview", steps: 0, questions: 1 });
  const asking = await send(server, order, "TASK_STATE_INPUT_REQUIRED");
  await stop(server.process, "SIGTERM");

  const copies = tasks - 2;
  const parkedBefore = (index: number): number => Math.floor((index * (parked - 1)) / copies);
  const isParked = (index: number): boolean => parkedBefore(index + 1) > parkedBefore(index);
  const ids = cloneTasks(store, copies, (index) => (isParked(index) ? asking : done));
  return {
    store,
    seed,
    ended: [...ids.filter((_, index) => !isParked(index)), done.id],
    parked: [...ids.filter((_, index) => isParked(index)), asking.id],
  };
}
