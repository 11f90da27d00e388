/** Three `longhaul serve` processes and their PostgreSQL. It needs no test runner. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { freePort } from "../support/ports.ts";
import { startPostgres } from "../support/postgres.ts";

/** Short, so that a freeze of a second or two outlasts it. */
export const LEASE_MS = 1000;

const START_MS = 60_000;

const fileAt = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Keeps its port through restarts. */
class Node {
  /** Exits that no fault caused. */
  deaths = [];
  #child;
  #isUp = false;

  constructor(name, port, store, folder) {
    Object.assign(this, { name, port, store, folder, url: `http://127.0.0.1:${port}` });
  }

  /** Tries again, as a supervisor would: a node does not start while its database is down. */
  async start() {
    const giveUpAt = Date.now() + START_MS;
    this.#spawn();
    while (!(await this.#answers())) {
      if (Date.now() > giveUpAt) throw new Error(`${this.name} does not start: see ${this.folder}`);
      if (this.#child.exitCode !== null) this.#spawn();
      await sleep(50);
    }
    this.#isUp = true;
  }

  signal(name) {
    this.#child.kill(name);
  }

  async kill() {
    this.#isUp = false;
    if (this.#child?.kill("SIGKILL")) await once(this.#child, "exit");
  }

  #spawn() {
    const options = { port: this.port, store: this.store, lease: `${LEASE_MS}ms`, log: "warn" };
    const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
    const env = { ...process.env, LONGHAUL_SECRET: "chaos", JOURNAL: join(this.folder, "journal") };
    const log = openSync(join(this.folder, `${this.name}.log`), "a");

    const args = [fileAt("../../dist/cli/main.js"), "serve", fileAt("agent.mjs"), ...flags];
    this.#child = spawn(process.execPath, args, { env, stdio: ["ignore", "ignore", log] });
    this.#child.on("exit", (code, signal) => {
      if (this.#isUp) this.deaths.push(`${this.name} exited with ${code ?? signal}`);
    });
    closeSync(log);
  }

  #answers() {
    return fetch(`${this.url}/healthz`).then(
      (response) => response.text(),
      () => false,
    );
  }
}

export class Deployment {
  /** Holds the journal and each node's log. */
  folder = mkdtempSync(join(tmpdir(), "longhaul-chaos-"));
  nodes = [];
  postgres;

  async start() {
    writeFileSync(join(this.folder, "journal"), "");
    this.postgres = await startPostgres();
    for (const name of ["a", "b", "c"]) {
      this.nodes.push(new Node(name, await freePort(), this.postgres.url, this.folder));
    }
    await Promise.all(this.nodes.map((node) => node.start()));
  }

  /** What the steps really did. See agent.mjs. */
  journal() {
    const lines = readFileSync(join(this.folder, "journal"), "utf8").split("\n");
    return lines.filter(Boolean).map((line) => JSON.parse(line));
  }

  async stop() {
    await Promise.all(this.nodes.map((node) => node.kill()));
    await this.postgres?.stop();
  }
}
