/** The caller's side of servers/ticker.ts. */

import assert from "node:assert/strict";
import { partsOf } from "../interfaces/line.ts";
import type { Tick } from "../servers/ticker.ts";
import { begin, mapAtMost, send, sending } from "./calls.ts";
import type { Server } from "./server.ts";
import { subscribe } from "./subscriber.ts";

export interface Heard {
  tick: Tick;
  /** Milliseconds from its append. */
  delay: number;
}

/** Runs one task with a subscriber on each of `audience`, and gives what each of them heard. */
export async function hearTicks(audience: Server[], count: number): Promise<Heard[][]> {
  const host = audience[0] as Server;
  const { id } = await send(host, sending("wait"), "TASK_STATE_INPUT_REQUIRED");
  const subscribers = await mapAtMost(50, audience, (server) => subscribe(server, id));
  await begin(host, sending(`${count}`, { taskId: id }));

  const heard = (await Promise.all(subscribers.map((each) => each.arrivals()))).map((arrivals) =>
    arrivals.flatMap(({ event, at }) => {
      const tick = partsOf(event)[0]?.data as Tick | undefined;
      return tick ? [{ tick, delay: at - tick.at }] : [];
    }),
  );

  const [first = [], ...others] = heard.map((each) => each.map(({ tick }) => tick));
  assert.deepEqual(
    first.map(({ index }) => index),
    [...Array(count).keys()],
  );
  for (const ticks of others) assert.deepEqual(ticks, first);
  return heard;
}
