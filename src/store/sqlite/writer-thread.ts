/** The far side of `Writer`. It says when it is ready, then answers each order. No order means stop. */

import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import Sqlite, { type Database } from "better-sqlite3";
import type { Commit, Outcome } from "../commit.ts";
import { prepareCommit } from "./commit.ts";
import { configure } from "./file.ts";

export interface Order {
  batch: readonly Commit[];
  now: number;
}

export type Answer = { outcomes: Outcome[]; milliseconds: number } | { error: Error };

const port: MessagePort = parentPort as MessagePort;
const db: Database = new Sqlite(workerData as string, { fileMustExist: true });
configure(db);
const commit: ReturnType<typeof prepareCommit> = prepareCommit(db);

function answer({ batch, now }: Order): Answer {
  const startedAt = performance.now();
  try {
    return { outcomes: commit(batch, now), milliseconds: performance.now() - startedAt };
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
port.postMessage("ready");
