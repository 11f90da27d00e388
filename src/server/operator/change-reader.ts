import type { ServerResponse } from "node:http";
import type { Change, TaskChange } from "./api.ts";

/** Past this many tasks it is cheaper to read again what is shown. */
export const MAX_CHANGES: number = 2000;

/** One event stream. While its reader is slow, changes to one task replace each other. */
export class ChangeReader {
  readonly #response: ServerResponse;
  readonly #unsent: Map<string, TaskChange> = new Map();
  #needsReset: boolean = true;

  constructor(response: ServerResponse, heartbeatMs: number) {
    this.#response = response;
    response.writeHead(200, {
      "content-type": "text/event-stream",
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
    });
    const heartbeat = setInterval(() => this.#send(), heartbeatMs);
    response.on("drain", () => (this.#needsReset || this.#unsent.size > 0) && this.#send());
    response.once("close", () => clearInterval(heartbeat));
    this.#send();
  }

  tell(changes: readonly TaskChange[]): void {
    for (const change of changes) {
      if (change.version >= (this.#unsent.get(change.id)?.version ?? 0))
        this.#unsent.set(change.id, change);
    }
    if (this.#unsent.size > MAX_CHANGES) this.reset();
    else this.#send();
  }

  reset(): void {
    this.#needsReset = true;
    this.#unsent.clear();
    this.#send();
  }

  end(): void {
    this.#response.end();
  }

  #send(): void {
    const response = this.#response;
    if (response.writableNeedDrain || response.writableEnded) return;

    const change: Change = this.#needsReset
      ? { kind: "reset" }
      : { kind: "tasks", tasks: [...this.#unsent.values()] };
    this.#needsReset = false;
    this.#unsent.clear();
    response.write(`data: ${JSON.stringify(change)}\n\n`);
  }
}
