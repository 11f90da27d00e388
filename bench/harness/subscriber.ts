import assert from "node:assert/strict";
import { request } from "node:http";
import { createParser } from "eventsource-parser";
import { envelope, resultOf, VERSION } from "../interfaces/http.ts";
import type { Result } from "../interfaces/line.ts";
import { monotonicMs } from "../servers/work.ts";
import type { Server } from "./server.ts";

export interface Arrival {
  event: Result;
  /** By `monotonicMs`. */
  at: number;
}

export interface Subscriber {
  /** Waits for the end of the stream, and throws unless the task completed. */
  arrivals(): Promise<Arrival[]>;
  hangUp(): void;
}

/** On a connection of its own. Resolves once it has the task's snapshot. */
export async function subscribe({ url }: Server, id: string): Promise<Subscriber> {
  const seen: { data: string; at: number }[] = [];
  const headers = { ...VERSION, "content-type": "application/json" };
  const outgoing = request(url, { method: "POST", headers, agent: false });
  const closed = new Promise((resolve) => outgoing.on("close", resolve));

  const snapshot = await new Promise<string>((resolve, reject) => {
    const { feed } = createParser({
      onEvent({ data }) {
        seen.push({ data, at: monotonicMs() });
        resolve(data);
      },
    });
    outgoing.on("response", (response) => response.setEncoding("utf8").on("data", feed));
    outgoing.on("error", reject).end(envelope("SubscribeToTask", { id }));
    closed.then(() => reject(new Error("The server sent no snapshot")));
  });
  assert.equal(resultOf(snapshot).task?.id, id);

  return {
    async arrivals() {
      await closed;
      const arrivals = seen.map(({ data, at }) => ({ event: resultOf(data), at }));
      assert.equal(arrivals.at(-1)?.event.statusUpdate?.status.state, "TASK_STATE_COMPLETED");
      return arrivals;
    },
    hangUp: () => outgoing.destroy(),
  };
}
