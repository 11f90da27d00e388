import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { QUICK_START } from "../support/quick-start.ts";

/** Short, so that a freeze of a second or two outlasts it. */
export const LEASE_MS = 1000;

const START_MS = 60_000;

const fileAt = (path) => fileURLToPath(new URL(path, import.meta.url));

/** A `longhaul serve` process. It keeps its port, release and clock through restarts. */
export class Node {
  /** Exits that no fault caused. */
  deaths = [];
  /** The task of each step that is running here, by the run's token. */
  steps = new Map();
  release = 0;
  clockOffset = 0;
  #child;
  #closed;
  #isUp = false;

  /** What its steps do is added to `journal`, and what it logs to the file `log`. */
  constructor({ port, store, journal, log }) {
    Object.assign(this, { port, store, journal, log, url: `http://127.0.0.1:${port}` });
  }

  get pid() {
    return this.#child.pid;
  }

  get isAlive() {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Tries again, as a supervisor would: a node does not start while its database is down. */
  async start() {
    const giveUpAt = Date.now() + START_MS;
    this.#spawn();
    while (!(await this.#answers())) {
      if (Date.now() > giveUpAt) throw new Error(`A node does not start: see ${this.log}`);
      if (!this.isAlive) this.#spawn();
      await sleep(100);
    }
    this.#isUp = true;
  }

  signal(name) {
    this.#child.kill(name);
  }

  /** See saboteur.mjs. */
  order(order, ms) {
    if (order === "killInWrite") this.#isUp = false;
    if (order === "setClock") this.clockOffset = ms;
    this.#child.send({ order, ms }, () => {});
  }

  /** Resolves once the process has gone, and all that it wrote has been read. */
  async stop(signal = "SIGKILL") {
    this.#isUp = false;
    this.#child?.kill(signal);
    await this.#closed;
    this.steps.clear();
  }

  #spawn() {
    const { port, store } = this;
    const options = { port, store, lease: `${LEASE_MS}ms`, config: fileAt("config.mjs") };
    const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
    const args = [fileAt("../../dist/cli/main.js"), "serve", "--log=warn", ...flags];
    const env = {
      LONGHAUL_SECRET: "a secret for the chaos run",
      RELEASE: this.release,
      CLOCK_OFFSET: this.clockOffset,
    };

    const log = openSync(this.log, "a");
    const nodeFlags = [...QUICK_START, "--import", fileAt("saboteur.mjs")];
    this.#child = spawn(process.execPath, [...nodeFlags, ...args], {
      env: { ...process.env, ...env },
      stdio: ["ignore", "ignore", log, "pipe", "ipc"],
    });
    this.#closed = once(this.#child, "close");
    this.#child.on("exit", (code, signal) => {
      if (this.#isUp) this.deaths.push(`a node exited with ${code ?? signal}: see ${this.log}`);
    });
    this.#child.on("message", (error) => this.deaths.push(`a node threw ${error}`));
    closeSync(log);
    createInterface(this.#child.stdio[3]).on("line", (line) => this.#note(JSON.parse(line)));
  }

  #note(entry) {
    if (entry.what === "left") return void this.steps.delete(entry.token);
    if (entry.what === "ran") this.steps.set(entry.token, entry.taskId);
    this.journal.push(entry);
  }

  #answers() {
    return fetch(`${this.url}/healthz`).then(
      (response) => response.text(),
      () => false,
    );
  }
}
