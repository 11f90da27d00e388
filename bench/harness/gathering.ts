/** The caller's side of servers/fan-out.ts. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { FanOut, Gathered } from "../servers/fan-out.ts";
import { shortResult } from "../servers/work.ts";
import { send, sending } from "./calls.ts";
import type { Server } from "./server.ts";

/** Runs a parent to its end, and gives the number of times that it was replayed. */
export async function gather(parent: Server, to: Server, children: number): Promise<number> {
  const seeds = Array.from({ length: children }, () => randomUUID());
  const task = await send(parent, sending(JSON.stringify({ to: to.url, seeds } satisfies FanOut)));
  const gathered = task.artifacts?.[0]?.parts[0]?.data as Gathered;
  assert.deepEqual(gathered.results, seeds.map(shortResult));
  return gathered.replays;
}
