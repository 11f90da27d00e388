/** What a scenario is given: the settings of the run, and servers that are stopped after it. */

import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import type { Contender, Store } from "./contenders.ts";
import { type Postgres, startPostgres } from "./postgres.ts";

/** Gives its figures as Markdown, or throws if any reply was wrong. */
export type Scenario = (bench: Bench) => Promise<string>;

export interface Server {
  url: string;
  pid: number;
}

export class Bench {
  readonly rounds: number;
  /** For how long a round starts new requests. */
  readonly seconds: number;

  /** Not in the system's temporary folder, which may be in memory, where an fsync is free. */
  readonly #folder: string = fileURLToPath(new URL(`../.longhaul/${process.pid}`, import.meta.url));
  readonly #secret: string = randomUUID();
  readonly #children: ChildProcess[] = [];
  #postgres: Promise<Postgres> | undefined;
  #database: string | undefined;

  constructor(rounds: number, seconds: number) {
    this.rounds = rounds;
    this.seconds = seconds;
  }

  /** A process of its own, on an empty store. Those of one scenario share a PostgreSQL database. */
  async start(contender: Contender): Promise<Server> {
    const cwd = join(this.#folder, randomUUID());
    mkdirSync(cwd, { recursive: true });
    const args = contender.args(await this.#storeUrl(contender.store, cwd));

    const logFile = join(cwd, "server.log");
    const log = openSync(logFile, "w");
    const env = { ...process.env, NODE_ENV: "production", LONGHAUL_SECRET: this.#secret };
    const child = spawn(process.execPath, args, { cwd, env, stdio: ["ignore", "pipe", log] });
    this.#children.push(child);
    closeSync(log);

    for await (const line of createInterface(child.stdout as Readable)) {
      const url = /listening on (\S+)/.exec(line)?.[1];
      if (url) return { url, pid: child.pid as number };
    }
    throw new Error(`${contender.name} did not start: ${readFileSync(logFile, "utf8")}`);
  }

  postgres(): Promise<Postgres> {
    return (this.#postgres ??= startPostgres());
  }

  async stopServers(): Promise<void> {
    for (const child of this.#children.splice(0)) {
      if (child.kill("SIGKILL")) await once(child, "exit");
    }
    this.#database = undefined;
    rmSync(this.#folder, { recursive: true, force: true });
  }

  async close(): Promise<void> {
    await this.stopServers();
    // If it failed to start, the scenario that needed it has said so.
    const postgres = await this.#postgres?.catch(() => undefined);
    await postgres?.stop();
  }

  async #storeUrl(store: Store, folder: string): Promise<string> {
    if (store === "memory") return "memory";
    if (store === "SQLite") return `sqlite:${join(folder, "tasks.db")}`;
    return (this.#database ??= await (await this.postgres()).createDatabase());
  }
}
