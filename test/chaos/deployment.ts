/** Nodes and their store, with what can be done to the store. It needs no test runner. */

import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { setDiskFull } from "../support/full-disk.ts";
import { freePort } from "../support/ports.ts";
import { query, startPostgres } from "../support/postgres.ts";
import { Node } from "./node.ts";

class Deployment {
  /** Holds each node's log. */
  folder = mkdtempSync(join(tmpdir(), "longhaul-chaos-"));
  nodes = [];
  /** What the steps really did. See agent.mjs. */
  journal = [];

  get urls() {
    return this.nodes.map(({ url }) => url);
  }

  async startNodes(count, store) {
    for (let number = 0; number < count; number++) {
      const log = join(this.folder, `${number}.log`);
      this.nodes.push(new Node({ port: await freePort(), store, journal: this.journal, log }));
    }
    await Promise.all(this.nodes.map((node) => node.start()));
  }

  async stop() {
    await Promise.all(this.nodes.map((node) => node.stop()));
  }
}

class OnPostgres extends Deployment {
  postgres;

  async start() {
    this.postgres = await startPostgres();
    await this.startNodes(3, this.postgres.url);
  }

  /** Every write waits this long. Reads do not. */
  async holdWrites(ms) {
    const lock = "LOCK TABLE longhaul_store.tasks IN EXCLUSIVE MODE";
    await query(this.postgres.url, `${lock}; SELECT pg_sleep(${ms / 1000})`);
  }

  /** PostgreSQL stops when it cannot write its log, and has to be started once there is room. */
  async fillDisk(ms) {
    await this.postgres.fillDisk();
    await sleep(ms);
    await this.postgres.halt("immediate");
    await this.postgres.start();
  }

  /** Mirrors too, which no caller can see. */
  async liveTasks() {
    const rows = await query(this.postgres.url, liveTasksIn("longhaul_store.tasks"));
    return rows.map(({ id }) => id);
  }

  async stop() {
    await super.stop();
    await this.postgres?.stop();
  }
}

class OnSqlite extends Deployment {
  #path = join(this.folder, "tasks.db");

  start() {
    return this.startNodes(1, `sqlite:${this.#path}`);
  }

  /** Either of the node's threads waits for the lock as it would for a slow sync. */
  async holdWrites(ms) {
    const db = new Sqlite(this.#path, { timeout: 0 });
    while (!db.inTransaction) {
      try {
        db.exec("BEGIN IMMEDIATE");
      } catch (error) {
        if (!error.code.startsWith("SQLITE_BUSY")) throw error;
        await sleep(2);
      }
    }
    await sleep(ms);
    db.close();
  }

  async fillDisk(ms) {
    const [{ pid }] = this.nodes;
    await setDiskFull(pid, true);
    await sleep(ms);
    await setDiskFull(pid, false);
  }

  async liveTasks() {
    const db = new Sqlite(this.#path, { readonly: true });
    const ids = db.prepare(liveTasksIn("tasks")).pluck().all();
    db.close();
    return ids;
  }
}

const liveTasksIn = (table) => `SELECT id FROM ${table} WHERE due_at IS NOT NULL`;

export const DEPLOYMENTS = { postgres: OnPostgres, sqlite: OnSqlite };
