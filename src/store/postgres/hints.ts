import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import type { Hints } from "../adapter.ts";
import type { PostgresLocation } from "../location.ts";
import { clientConfig, type Run } from "./connection.ts";

/** A payload must stay under 8,000 bytes. */
const IDS_PER_NOTIFICATION: number = 200;
/** NOTIFY takes a lock over the whole server, so a busy node gathers its hints for this long. */
const PAUSE_MS: number = 5;
const RECONNECT_MS: number = 500;

/** Hints by NOTIFY, sent after the commit and outside its transaction. */
export class Notifications implements Hints {
  readonly #location: PostgresLocation;
  readonly #run: Run;
  /** Leads each payload, so that a node can skip its own. */
  readonly #sender: string = randomUUID();
  readonly #unsent: Set<string> = new Set();
  #sending: Promise<void> | undefined;
  #listener: pg.Client | undefined;
  #isClosed: boolean = false;

  constructor(location: PostgresLocation, run: Run) {
    this.#location = location;
    this.#run = run;
  }

  announce(taskId: string): void {
    this.#unsent.add(taskId);
    this.#sending ??= this.#send();
  }

  async listen(onChange: (taskId: string) => void): Promise<void> {
    while (!this.#isClosed) {
      // However the connection ends, polling covers for it until the next one is made.
      await this.#hear(onChange).catch(() => {});
      this.#listener?.end();
      await sleep(RECONNECT_MS, undefined, { ref: false });
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#listener?.end();
    await this.#sending;
  }

  /** Settles when its connection is lost, or cannot be made. */
  #hear(onChange: (taskId: string) => void): Promise<void> {
    return new Promise((ended, lost) => {
      // This reads the URL's certificate files, and may throw too.
      const client = new pg.Client(clientConfig(this.#location));
      this.#listener = client;
      client.on("notification", ({ payload = "" }) => {
        const [sender, ...taskIds] = payload.split(" ");
        if (sender !== this.#sender) for (const taskId of taskIds) onChange(taskId);
      });
      client.on("error", lost).on("end", ended);
      this.#subscribe(client).catch(lost);
    });
  }

  /**
   * Listens for hints only once a trial notification has come through. A pooler in transaction
   * mode would leave the LISTEN on a connection that it shares, and log a warning for every hint.
   */
  async #subscribe(client: pg.Client): Promise<void> {
    await client.connect();
    await client.query(`LISTEN "${this.#sender}"`);
    await Promise.all([once(client, "notification"), this.#run(`NOTIFY "${this.#sender}"`)]);
    await client.query(`LISTEN "${this.#location.schema}"`);
  }

  async #send(): Promise<void> {
    // The rest of the batch is announced in this same turn.
    await Promise.resolve();

    while (this.#unsent.size > 0) {
      const taskIds = [...this.#unsent];
      this.#unsent.clear();
      const payloads: string[] = [];
      while (taskIds.length > 0) {
        payloads.push([this.#sender, ...taskIds.splice(0, IDS_PER_NOTIFICATION)].join(" "));
      }

      const text = "SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload";
      // A lost hint costs one poll.
      await this.#run(text, [this.#location.schema, payloads]).catch(() => {});
      await sleep(PAUSE_MS);
    }
    this.#sending = undefined;
  }
}
