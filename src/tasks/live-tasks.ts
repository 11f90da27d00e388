import { LRUCache } from "lru-cache";
import { ProtocolError } from "../protocol/errors.ts";
import { accountOf, peerOf, rangeOf, requestedOwners } from "./account.ts";
import type { Principal } from "./caller.ts";
import type { Environment } from "./core.ts";

/** How soon a node learns of the tasks that other nodes have taken. */
const RECOUNT_MS: number = 1000;
const MAX_CALLERS: number = 10_000;

interface Tally {
  /** The last count, and one for each task that this node has taken since. */
  size: number;
  countedAt: number;
  uncommitted: Set<Promise<unknown>>;
  counting?: Promise<number>;
}

/** Bounds each caller's unfinished tasks of one agent, without counting them for every send. */
export class LiveTasks {
  readonly #environment: Environment;
  readonly #agent: string;
  #tallies: LRUCache<string, Tally> | undefined;

  constructor(environment: Environment, agent: string) {
    this.#environment = environment;
    this.#agent = agent;
  }

  /** Calls `create` if the caller has room. A refusal always rests on a new count. */
  async admit<T>(principal: Principal, limit: number, create: () => Promise<T>): Promise<T> {
    const { clock } = this.#environment;
    // A limit is counted against the peer, since a forged header must not escape it.
    const account = peerOf(accountOf(principal));
    const tally = this.#tallyOf(account);
    while (tally.counting || tally.size >= limit || clock.now() - tally.countedAt > RECOUNT_MS) {
      tally.counting ??= this.#count(principal, account, tally).finally(
        () => (tally.counting = undefined),
      );
      if ((await tally.counting) < limit) continue;

      const reached = `the limit of ${limit} unfinished tasks (callerLimits.liveTasks)`;
      throw new ProtocolError("OVERLOADED", `This caller has reached ${reached}`, {
        hint: "Wait for one to end, or cancel one",
      });
    }

    const creating = create();
    tally.size++;
    tally.uncommitted.add(creating);
    return creating.finally(() => tally.uncommitted.delete(creating));
  }

  #tallyOf(account: string): Tally {
    this.#tallies ??= new LRUCache({ max: MAX_CALLERS });
    const tally = this.#tallies.get(account) ?? {
      size: 0,
      countedAt: -Infinity,
      uncommitted: new Set(),
    };
    this.#tallies.set(account, tally);
    return tally;
  }

  async #count({ network }: Principal, account: string, tally: Tally): Promise<number> {
    const { store, clock } = this.#environment;
    await Promise.allSettled(tally.uncommitted);
    tally.size = network
      ? await store.accounts.liveTasksFrom(this.#agent, rangeOf(account))
      : await store.accounts.liveTasks(this.#agent, account, requestedOwners(account));
    tally.countedAt = clock.now();
    return tally.size;
  }
}
