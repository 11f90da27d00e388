import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { ProtocolError } from "../protocol/errors.ts";
import type { Message } from "../protocol/types.ts";
import { isUuid } from "../protocol/uuid.ts";
import type { TaskRow } from "../store/rows.ts";
import type { Environment } from "../tasks/core.ts";
import { readSnapshot } from "../tasks/reading.ts";
import { urlsIn } from "./told.ts";

const REMEMBERED_CHARACTERS: number = 4_000_000;

interface Named {
  urls: string[];
  taskIds: string[];
}

/** What callers have named in their stored messages. */
export class Earlier {
  readonly #environment: Pick<Environment, "store">;
  /**
   * Each turn of a conversation would otherwise read the log of every turn before it. As JSON,
   * since a slice of a message would keep all of it in memory.
   */
  readonly #named: LRUCache<string, string> = new LRUCache({
    maxSize: REMEMBERED_CHARACTERS,
    sizeCalculation: (json, key) => json.length + key.length,
  });

  constructor(environment: Pick<Environment, "store">) {
    this.#environment = environment;
  }

  /** Those that a task's caller has written in its context, and in their tasks that they referred to there. */
  async *urls(taskId: string): AsyncGenerator<string> {
    const { tasks } = this.#environment.store;
    const task = await tasks.get(taskId);
    if (!task) return;

    const referred = new Set<string>();
    for (const row of await tasks.inContext(task, task.contextId)) {
      const { urls, taskIds } = await this.#namedIn(row);
      for (const id of taskIds) referred.add(id);
      yield* urls;
    }
    for (const id of referred) {
      const row = await tasks.get(id);
      if (row?.owner === task.owner && row.contextId !== task.contextId)
        yield* (await this.#namedIn(row)).urls;
    }
  }

  async #namedIn(row: TaskRow): Promise<Named> {
    // The id of a task that was removed may be used again.
    const key = [row.id, row.createdAt, row.generation].join();
    const known = this.#named.get(key);
    if (known) return JSON.parse(known) as Named;

    const messages = await this.#writtenIn(row);
    const taskIds = messages.flatMap((message) => message.referenceTaskIds ?? []).filter(isUuid);
    const named: Named = { urls: urlsIn(messages), taskIds };
    this.#named.set(key, JSON.stringify(named));
    return named;
  }

  async #writtenIn(row: TaskRow): Promise<Message[]> {
    // A long conversation must not hold up other requests.
    await setImmediate();
    try {
      const { history = [] } = (await readSnapshot(this.#environment, row, true)).task;
      return history.filter(({ role }) => role === "ROLE_USER");
    } catch (error) {
      // Retention has removed it since its row was read.
      if ((error as ProtocolError).code === "TASK_NOT_FOUND") return [];
      throw error;
    }
  }
}
