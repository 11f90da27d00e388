import { ProtocolError } from "../protocol/errors.ts";
import type { Environment } from "./core.ts";
import type { Handler } from "./handler.ts";

const RECOUNT_MS: number = 100;

/** Bounds how many of one agent's tasks wait in SUBMITTED, without counting them for every send. */
export class Backlog {
  readonly #environment: Environment;
  readonly #handler: Handler;
  #size: number = 0;
  #uncommitted: number = 0;
  #countedAt: number = -Infinity;
  #counting: Promise<void> | undefined;

  constructor(environment: Environment, handler: Handler) {
    this.#environment = environment;
    this.#handler = handler;
  }

  /** Calls `enqueue` if there is room for one more task. */
  async admit<T>(enqueue: () => Promise<T>): Promise<T> {
    const { clock, limits } = this.#environment;
    // The clock may have been put back.
    if (Math.abs(clock.now() - this.#countedAt) > RECOUNT_MS) {
      this.#counting ??= this.#count().finally(() => (this.#counting = undefined));
      await this.#counting;
    }

    if (this.#size >= limits.backlog) {
      const limit = `the limit of ${limits.backlog} waiting tasks (limits.backlog)`;
      throw new ProtocolError("OVERLOADED", `The agent has reached ${limit}`, {
        hint: "Send the message again later",
      });
    }

    this.#size++;
    this.#uncommitted++;
    try {
      return await enqueue();
    } finally {
      this.#uncommitted--;
    }
  }

  async #count(): Promise<void> {
    const { store, clock } = this.#environment;
    const uncommitted = this.#uncommitted;
    this.#size = uncommitted + (await store.leases.backlog(this.#handler));
    this.#countedAt = clock.now();
  }
}
