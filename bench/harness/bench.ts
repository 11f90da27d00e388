/** What a scenario is given: the settings of the run, and servers that are stopped after it. */

import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { Findings } from "../report/findings.ts";
import { type Contender, path, type Store } from "./contenders.ts";
import type { Pace } from "./measure.ts";
import { type Postgres, startPostgres } from "./postgres.ts";
import { type Server, stop } from "./server.ts";

/** Throws if any reply was wrong. */
export type Scenario = (bench: Bench) => Promise<Findings>;

export class Bench {
  /** For a comparison that has a target. */
  readonly full: Pace;
  /** For the other tables. */
  readonly brief: Pace;
  /** For each of the many cells of the wide tables. */
  readonly glance: Pace;
  /** Below 1, stores and crowds are smaller than their targets say. */
  readonly scale: number;
  /** What every Longhaul process of the run is given. */
  readonly env: NodeJS.ProcessEnv & { LONGHAUL_OPERATOR_TOKEN: string } = {
    ...process.env,
    NODE_ENV: "production",
    LONGHAUL_SECRET: randomUUID(),
    LONGHAUL_OPERATOR_TOKEN: randomUUID(),
  };

  /** Not in the system's temporary folder, which may be in memory, where an fsync is free. */
  readonly #folder: string = path(`../.longhaul/${process.pid}`);
  readonly #children: ChildProcess[] = [];
  #postgres: Promise<Postgres> | undefined;
  #database: string | undefined;

  constructor(rounds: number, seconds: number, scale: number) {
    this.full = { rounds, seconds, warmUp: 2 * seconds };
    this.brief = { rounds: Math.ceil(rounds / 2), seconds: seconds / 2, warmUp: seconds };
    this.glance = { rounds: 1, seconds: seconds / 3, warmUp: seconds / 6 };
    this.scale = scale;
  }

  scaled(count: number): number {
    return Math.ceil(count * this.scale);
  }

  /**
   * A process of its own, on an empty store unless it is given one. Those of one scenario share a
   * PostgreSQL database.
   */
  async start(contender: Contender, existingStore?: string): Promise<Server> {
    const folder = join(this.#folder, randomUUID());
    mkdirSync(folder, { recursive: true });
    const store = existingStore ?? (await this.#storeUrl(contender.store, folder));
    const probe = new URL("../servers/probe.js", import.meta.url).href;

    const logFile = join(folder, "server.log");
    const log = openSync(logFile, "w");
    const child = spawn(process.execPath, ["--import", probe, ...contender.args(store)], {
      cwd: folder,
      env: { ...this.env, ...contender.env },
      stdio: ["ignore", "pipe", log, "ipc"],
    });
    this.#children.push(child);
    closeSync(log);

    const operatorToken = this.env.LONGHAUL_OPERATOR_TOKEN;
    for await (const line of createInterface(child.stdout as Readable)) {
      const url = /listening on (\S+)/.exec(line)?.[1];
      if (url) return { url, store, folder, operatorToken, process: child };
    }
    throw new Error(`${contender.name} did not start: ${readFileSync(logFile, "utf8")}`);
  }

  postgres(): Promise<Postgres> {
    return (this.#postgres ??= startPostgres());
  }

  async stopServers(): Promise<void> {
    for (const child of this.#children.splice(0)) await stop(child, "SIGKILL");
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
