/** How many connections a node takes, so that its store and its agents still get file descriptors. */

import { existsSync, readFileSync } from "node:fs";
import type { Socket } from "node:net";

const LIMITS: string = "/proc/self/limits";

export interface ConnectionLimits {
  http: number;
  /** Each carries many calls. */
  grpc: number;
  /** Fewer than `http`, so that the request which is one too many can be told so. */
  requests: number;
}

/** Parts of the process's limit on open files, which only Linux tells. */
export function connectionLimits(): ConnectionLimits {
  const table = existsSync(LIMITS) ? readFileSync(LIMITS, "utf8") : "";
  const files = Number(/^Max open files +(\d+)/m.exec(table)?.[1] ?? Infinity);
  return {
    http: Math.floor(files * (3 / 4)),
    grpc: Math.floor(files / 8),
    requests: Math.floor(files * (2 / 3)),
  };
}

/** A listener's sockets. One too many takes the place of the oldest that is not being answered. */
export class Connections {
  readonly #limit: number;
  readonly #sockets: Set<Socket> = new Set();

  constructor(limit: number) {
    this.#limit = limit;
  }

  add(socket: Socket): void {
    this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
    if (this.#sockets.size > this.#limit) this.#evict();
  }

  /** Clients open connections ahead of need, and Node does not count an unused one as idle. */
  closeUnused(): void {
    for (const socket of this.#sockets) if (socket.bytesRead === 0) socket.destroy();
  }

  /** It always ends, at the newcomer if not before. */
  #evict(): void {
    for (const socket of this.#sockets) {
      this.#sockets.delete(socket);
      // The reply under way, by which Node's own `closeIdleConnections` goes.
      if (!(socket as { _httpMessage?: unknown })._httpMessage) return void socket.destroy();
      // To the back, so that the next search does not begin with it.
      this.#sockets.add(socket);
    }
  }
}
