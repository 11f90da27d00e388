/** What is asked of a server, and what its reply must be. */

import assert from "node:assert/strict";
import { chunkText, type Order, shortResult } from "../servers/work.ts";
import { eventReader, partsOf, type Result, request, resultOf, sending } from "./rpc.ts";

export interface Job {
  unit: "tasks" | "chunks";
  /** How many units one request is. */
  units: number;
  /** The seed is new for each request, so one reply cannot pass for another. */
  body(seed: string): string;
  /** Throws unless the reply is right in full. */
  check(seed: string, reply: string): void;
}

export const shortTask: Job = {
  unit: "tasks",
  units: 1,
  body: (seed) => send("SendMessage", { kind: "short", seed }),

  check(seed, reply) {
    const { task } = resultOf(reply);
    assert.equal(task?.status.state, "TASK_STATE_COMPLETED");
    const texts = task.artifacts?.flatMap(({ parts }) => parts.map(({ text }) => text));
    assert.deepEqual(texts, [shortResult(seed)]);
  },
};

export function streamOf(chunks: number): Job {
  return {
    unit: "chunks",
    units: chunks,
    body: (seed) => send("SendStreamingMessage", { kind: "stream", seed, chunks }),

    check(seed, reply) {
      const events: Result[] = [];
      eventReader((event) => events.push(event))(reply);
      assert.ok(events[0]?.task, `The stream began with no task: ${reply.slice(0, 500)}`);
      assert.equal(events.at(-1)?.statusUpdate?.status.state, "TASK_STATE_COMPLETED");

      const updates = events.filter((event) => event.artifactUpdate);
      assert.ok(updates.at(-1)?.artifactUpdate?.lastChunk, "The artifact was not sealed");

      // Longhaul seals an artifact with an empty chunk, which earns it nothing here.
      const texts = updates.map((event) =>
        partsOf(event)
          .map(({ text }) => text)
          .join(""),
      );
      assert.equal(texts.filter(Boolean).length, chunks, "Chunks are missing, joined or doubled");
      for (let index = 0; index < chunks; index++) {
        assert.equal(texts[index], chunkText(seed, index));
        assert.equal(Boolean(updates[index]?.artifactUpdate?.append), index > 0);
      }
    },
  };
}

function send(method: string, order: Order): string {
  return request(method, sending(JSON.stringify(order)));
}
