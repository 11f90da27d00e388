/** The far side of a `Thread`. It answers each order in turn. No order means stop. */

import {
  type MessagePort,
  parentPort,
  receiveMessageOnPort,
  workerData,
} from "node:worker_threads";
import Sqlite, { type Database } from "better-sqlite3";
import type { Commit, Outcome } from "../commit.ts";
import { prepareCommit } from "./commit.ts";
import { isPassing } from "./failure.ts";
import { configure } from "./file.ts";
import { execute, type Prepare, type Query, statementsOf } from "./statements.ts";

interface BatchOrder {
  batch: readonly Commit[];
  now: number;
}

export type Order = BatchOrder | Query;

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

/** Batches that have queued up share one transaction, and so one sync. */
function answerAll(orders: readonly BatchOrder[]): void {
  const batch = orders.flatMap((order) => order.batch);
  const all = answer({ batch, now: (orders.at(-1) as BatchOrder).now });
  for (const order of orders) {
    if ("result" in all) {
      port.postMessage({ ...all, result: (all.result as Outcome[]).splice(0, order.batch.length) });
    } else {
      // One batch may be at fault. Trouble with the disk is everyone's, and may leave them in the log.
      port.postMessage(orders.length === 1 || isPassing(all.error) ? all : answer(order));
    }
  }
}

function take(first: Order | undefined): void {
  const batches: BatchOrder[] = [];
  let next: { message: Order | undefined } | undefined = { message: first };
  for (; next?.message && "batch" in next.message; next = receiveMessageOnPort(port))
    batches.push(next.message);
  if (batches.length > 0) answerAll(batches);

  if (next?.message) port.postMessage(answer(next.message));
  else if (next) {
    db.close();
    port.close();
  }
}

port.on("message", take);
