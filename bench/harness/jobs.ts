/** What is asked of a server, and what its reply must be. */

import assert from "node:assert/strict";
import type { Part } from "longhaul";
import { partsOf, type Request, type Result } from "../interfaces/line.ts";
import { chunkText, shortResult, stepResult } from "../servers/work.ts";
import { sending } from "./calls.ts";

export interface Job {
  /** The seed is new for each request, so one reply cannot pass for another. */
  request(seed: string): Request;
  /** Throws unless the reply is right in full. */
  check(seed: string, results: Result[]): void;
  /** How many units a reply is worth. One, if absent. */
  units?(results: Result[]): number;
}

export const shortTask: Job = {
  request: (seed) => ({ method: "SendMessage", params: sending({ kind: "short", seed }) }),
  check: (seed, results) => assert.deepEqual(textsOf(results), [shortResult(seed)]),
};

export function taskOfSteps(steps: number): Job {
  return {
    request: (seed) => ({ method: "SendMessage", params: sending({ kind: "steps", seed, steps }) }),
    check(seed, results) {
      const last = [...Array(steps).keys()].reduce(stepResult, seed);
      assert.deepEqual(textsOf(results), [last]);
    },
  };
}

/** Each chunk must come as an event of its own. */
export function streamOf(chunks: number): Job {
  return {
    units: () => chunks,
    request: (seed) => ({
      method: "SendStreamingMessage",
      params: sending({ kind: "stream", seed, chunks }),
    }),

    check(seed, events) {
      assert.ok(events[0]?.task, "The stream began with no task");
      assert.equal(events.at(-1)?.statusUpdate?.status.state, "TASK_STATE_COMPLETED");

      const updates = events.filter((event) => event.artifactUpdate);
      assert.ok(updates.at(-1)?.artifactUpdate?.lastChunk, "The artifact was not sealed");

      // Longhaul seals an artifact with an empty chunk, which earns it nothing here.
      const texts = updates.map((event) => textOf(partsOf(event)));
      assert.equal(texts.filter(Boolean).length, chunks, "Chunks are missing, joined or doubled");
      for (let index = 0; index < chunks; index++) {
        assert.equal(texts[index], chunkText(seed, index));
        assert.equal(Boolean(updates[index]?.artifactUpdate?.append), index > 0);
      }
    },
  };
}

/** The parts of each artifact, from a task or from its events. Throws unless it completed. */
export function artifactsOf(results: Result[]): Part[][] {
  const { task, statusUpdate } = results.at(-1) ?? {};
  const status = (task ?? statusUpdate)?.status;
  assert.equal(status?.state, "TASK_STATE_COMPLETED", JSON.stringify(status));

  const artifacts = new Map<string, Part[]>();
  for (const { task, artifactUpdate } of results) {
    const arrived = task?.artifacts ?? (artifactUpdate ? [artifactUpdate.artifact] : []);
    for (const { artifactId, parts } of arrived) {
      if (!artifactUpdate?.append) artifacts.set(artifactId, []);
      artifacts.get(artifactId)?.push(...parts);
    }
  }
  return [...artifacts.values()];
}

export function textsOf(results: Result[]): string[] {
  return artifactsOf(results).map(textOf);
}

export function textOf(parts: Part[]): string {
  return parts.map(({ text }) => text).join("");
}
