import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";

/** The same file from src/ and from dist/, as for a thread. */
const MAIN: URL = new URL("../../../dist/store/sqlite/keeper-main.js", import.meta.url);

/**
 * An idle process that holds a store's locks too. Agents run in ours, and one that so much as reads
 * the store's files makes the system drop all of our locks on them. A second server would then be
 * let in, and any program that opened the store would believe itself alone and reset its log.
 */
export class Keeper {
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;
  #hasExited: boolean = false;

  /** Resolves once the locks are held. From then on it keeps no program alive. */
  static async start(path: string): Promise<Keeper> {
    const keeper = new Keeper(path);
    const child = keeper.#child;
    await Promise.race([once(child, "message"), keeper.#exited]);
    if (keeper.hasExited) throw new Error(`it ended with ${child.signalCode ?? child.exitCode}`);
    child.unref();
    child.channel?.unref();
    return keeper;
  }

  private constructor(path: string) {
    // It needs none of our options, preloads or secrets.
    const env = { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH };
    this.#child = fork(MAIN, [path], { execArgv: [], env, stdio: "ignore" });
    this.#exited = new Promise((resolve) => {
      this.#child.once("exit", () => resolve((this.#hasExited = true)));
    });
  }

  get hasExited(): boolean {
    return this.#hasExited;
  }

  async close(): Promise<void> {
    this.#child.ref();
    this.#child.kill("SIGKILL");
    await this.#exited;
  }
}
