import { accountOf } from "./account.ts";
import type { Environment } from "./core.ts";
import type { Handler } from "./handler.ts";
import { Shares } from "./shares.ts";

const RECOUNT_MS: number = 100;

/** Bounds how many of one agent's tasks wait in SUBMITTED, without counting them for every send. */
export class Backlog {
  readonly #environment: Environment;
  readonly #handler: Handler;
  readonly #uncommitted: Shares = new Shares(Infinity);
  #waiting: Shares = new Shares(0);
  #isByAccount: boolean = false;
  #countedAt: number = -Infinity;
  #counting: Promise<void> | undefined;

  constructor(environment: Environment, handler: Handler) {
    this.#environment = environment;
    this.#handler = handler;
  }

  /** Calls `enqueue` if there is room for one more task of the account. */
  async admit<T>(account: string, enqueue: () => Promise<T>): Promise<T> {
    const { clock, limits } = this.#environment;
    const hasFilled = !this.#isByAccount && this.#waiting.free < limits.backlog / 2;
    // The clock may have been put back.
    if (hasFilled || Math.abs(clock.now() - this.#countedAt) > RECOUNT_MS) {
      this.#counting ??= this.#count().finally(() => (this.#counting = undefined));
      await this.#counting;
    }

    const limit = `the agent's limit of ${limits.backlog} waiting tasks (limits.backlog)`;
    const refusal = this.#waiting.refusal(account, limit);
    if (refusal) throw refusal;

    this.#waiting.add(account, 1);
    this.#uncommitted.add(account, 1);
    try {
      return await enqueue();
    } finally {
      this.#uncommitted.add(account, -1);
    }
  }

  async #count(): Promise<void> {
    const { store, clock, limits } = this.#environment;
    const waiting = new Shares(limits.backlog);
    for (const [account, count] of this.#uncommitted.holders) waiting.add(account, count);

    // Whose they are costs more to learn, and matters only as the backlog fills.
    const count = await store.leases.backlog(this.#handler);
    const isByAccount = waiting.free - count < limits.backlog / 2;
    const accounts = isByAccount
      ? await store.accounts.waitingTasks(this.#handler)
      : [{ owner: "", count }];
    this.#isByAccount = isByAccount;
    // Nodes that admit at the same moment can take a caller past its share, and past the limit.
    for (const each of accounts) waiting.addUpToShare(accountOf(each), each.count);
    this.#waiting = waiting;
    this.#countedAt = clock.now();
  }
}
