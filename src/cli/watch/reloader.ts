/**
 * `serve --watch`. Each version of the code gets a process of its own, so nothing of the last one
 * lingers, and a reload is a restart, which tasks survive anyway.
 */

import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Sources } from "./sources.ts";
import type { Report, Turn } from "./version.ts";

const POLL_MS: number = 150;

/** A server closes in about two seconds, unless its agent is in an endless loop. */
const PATIENCE_MS: number = 10_000;

export class Reloader {
  readonly #sources: Sources;
  /** It serves on until another version has loaded. */
  #serving: ChildProcess | undefined;
  #latest: ChildProcess | undefined;
  #port: number | undefined;

  /** `named` are the files on the command line. */
  constructor(named: string[]) {
    this.#sources = new Sources([".", ...named.map(dirname)]);
    this.#sources.add(named, Date.now());
  }

  async run(): Promise<never> {
    for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => this.#exit());

    for (;;) {
      this.#start();
      do await sleep(POLL_MS);
      while (!this.#sources.haveChanged());
      // A save may be several writes, and a checkout many saves.
      do await sleep(POLL_MS);
      while (this.#sources.haveChanged());
    }
  }

  #start(): void {
    if (this.#latest !== this.#serving) this.#latest?.kill("SIGKILL");
    this.#sources.narrow();

    const since = Date.now();
    const [script, command, ...rest] = process.argv.slice(1) as [string, string, ...string[]];
    const version = (this.#latest = fork(script, [command, "--watched", ...rest]));

    version.on("message", ({ imported = [], isLoaded, port }: Report) => {
      this.#sources.add(imported, since);
      this.#port = port ?? this.#port;
      if (isLoaded) void this.#handOver(version);
    });
    version.on("exit", () => {
      if (version !== this.#latest) return;
      this.#sources.widen(since);
      const meanwhile = isAlive(this.#serving) ? "The last version is still served. " : "";
      console.error(`${meanwhile}Waiting for a change`);
    });
  }

  async #handOver(version: ChildProcess): Promise<void> {
    await stop(this.#serving);
    if (version !== this.#latest) return;
    this.#serving = version;
    // If it has died meanwhile, its exit says so.
    version.send({ port: this.#port } satisfies Turn, () => {});
  }

  async #exit(): Promise<void> {
    const versions = [this.#serving, this.#latest];
    this.#latest = undefined;
    await Promise.all(versions.map(stop));
    process.exit(0);
  }
}

function isAlive(version: ChildProcess | undefined): version is ChildProcess {
  return version?.exitCode === null && version.signalCode === null;
}

async function stop(version: ChildProcess | undefined): Promise<void> {
  if (!isAlive(version)) return;
  const timer = setTimeout(() => version.kill("SIGKILL"), PATIENCE_MS);
  version.kill("SIGTERM");
  await once(version, "exit");
  clearTimeout(timer);
}
