import { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Replies } from "./replies.ts";

test("no large message is read while another waits to be taken", async () => {
  const message = Buffer.alloc(2 * 1024 * 1024);
  let reads = 0;
  const stream = new Readable({
    objectMode: true,
    read: () => process.nextTick(() => stream.push(++reads > 20 ? null : message)),
  });
  const replies = new Replies(stream);

  for (let taken = 0; taken < 20; taken++) {
    await setImmediate();
    expect(reads).toBe(taken + 1);
    expect(await replies.next()).toHaveLength(1);
  }
  expect(await replies.next()).toBeUndefined();
});
