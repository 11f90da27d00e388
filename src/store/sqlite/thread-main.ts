/** The far side of a `Thread`. It answers each order in turn. No order means stop. */

import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import Sqlite, { type Database } from "better-sqlite3";
import type { Commit } from "../commit.ts";
import { prepareCommit } from "./commit.ts";
import { configure } from "./file.ts";

export type Order =
  { batch: readonly Commit[]; now: number } | { sql: string; parameters: readonly unknown[] };

/** A batch's outcomes, or a query's rows. */
export interface Done<Item> {
  items: Item[];
  milliseconds: number;
}

export type Answer = Done<unknown> | { error: Error };

const port: MessagePort = parentPort as MessagePort;
const db: Database = new Sqlite(workerData as string, { fileMustExist: true });
configure(db);
const commit: ReturnType<typeof prepareCommit> = prepareCommit(db);

function answer(order: Order): Answer {
  const startedAt = performance.now();
  try {
    const items =
      "batch" in order
        ? commit(order.batch, order.now)
        : db.prepare(order.sql).all(order.parameters);
    return { items, milliseconds: performance.now() - startedAt };
  } catch (error) {
    // SQLite's own class of error loses its message on the way.
    return { error: new Error((error as Error).message) };
  }
}

port.on("message", (order: Order | undefined) => {
  if (order) return port.postMessage(answer(order));
  db.close();
  port.close();
});
