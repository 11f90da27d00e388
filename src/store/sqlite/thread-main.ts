/** The far side of a `Thread`. It answers each order in turn. No order means stop. */

import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import Sqlite, { type Database } from "better-sqlite3";
import type { Commit } from "../commit.ts";
import { prepareCommit } from "./commit.ts";
import { configure } from "./file.ts";
import { execute, type Prepare, type Query, statementsOf } from "./statements.ts";

export type Order = { batch: readonly Commit[]; now: number } | Query;

/** A batch's outcomes, or a query's result. */
export interface Done<Result> {
  result: Result;
  milliseconds: number;
}

export type Answer = Done<unknown> | { error: Error };

const port: MessagePort = parentPort as MessagePort;
const db: Database = new Sqlite(workerData as string, { fileMustExist: true });
configure(db);
const commit: ReturnType<typeof prepareCommit> = prepareCommit(db);
const prepare: Prepare = statementsOf(db);

function answer(order: Order): Answer {
  const startedAt = performance.now();
  try {
    const result =
      "batch" in order
        ? commit(order.batch, order.now)
        : execute(prepare(order.sql), order.parameters);
    return { result, milliseconds: performance.now() - startedAt };
  } catch (error) {
    // SQLite's own class of error loses its message on the way, and any error its code.
    const { message, code } = error as NodeJS.ErrnoException;
    return { error: new Error(message, { cause: code }) };
  }
}

port.on("message", (order: Order | undefined) => {
  if (order) return port.postMessage(answer(order));
  db.close();
  port.close();
});
