import { NOW } from "./commit.ts";
import type { Run } from "./connection.ts";

const CHECK_MS: number = 1000;

/**
 * The database's time, kept on this node. Due times are written by one node and compared by the
 * database, so a node that went by its own clock would wake tasks late, or in a loop, and time
 * questions out that have just been asked.
 */
export class DatabaseClock {
  readonly #run: Run;
  /** From the steady clock, so that setting this machine's changes nothing. */
  #offset: number = Date.now() - steady();
  #timer: NodeJS.Timeout | undefined;
  #isStopped: boolean = false;

  constructor(run: Run) {
    this.#run = run;
  }

  readonly now = (): number => Math.floor(steady() + this.#offset);

  /** Resolves once it has been set. */
  async start(): Promise<void> {
    await this.#check();
    this.#checkLater();
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  /** Through an outage it runs on by itself. */
  #checkLater(): void {
    if (this.#isStopped) return;
    const check = (): Promise<void> => this.start().catch(() => this.#checkLater());
    this.#timer = setTimeout(check, CHECK_MS).unref();
  }

  /** It moves only as far as the answer proves it wrong, so a slow answer does no harm. */
  async #check(): Promise<void> {
    const askedAt = steady();
    const { rows } = await this.#run<{ now: number }>(`SELECT ${NOW} AS now`);
    const [{ now }] = rows as [{ now: number }];
    // The database rounds to a millisecond.
    this.#offset = Math.min(Math.max(this.#offset, now - 1 - steady()), now + 1 - askedAt);
  }
}

function steady(): number {
  return process.uptime() * 1000;
}
