import assert from "node:assert/strict";
import type { Dispatcher } from "undici";
import { monotonicMs } from "../servers/work.ts";
import { eventReader, post, type Result, request } from "./rpc.ts";

export interface Arrival {
  event: Result;
  /** By `monotonicMs`. */
  at: number;
}

/** Resolves once it is attached. `arrivals` resolves when the task has completed. */
export async function subscribe(
  node: Dispatcher,
  id: string,
): Promise<{ arrivals: Promise<Arrival[]> }> {
  const seen: Arrival[] = [];
  let onAttached = (): void => {};
  const attached = new Promise<void>((resolve) => (onAttached = resolve));

  const decoder = new TextDecoder();
  const read = eventReader((event) => {
    seen.push({ event, at: monotonicMs() });
    onAttached();
  });
  const arrivals = post(node, request("SubscribeToTask", { id }), (bytes) =>
    read(decoder.decode(bytes, { stream: true })),
  ).then(() => {
    assert.equal(seen.at(-1)?.event.statusUpdate?.status.state, "TASK_STATE_COMPLETED");
    return seen;
  });

  await Promise.race([attached, arrivals]);
  return { arrivals };
}
