import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { forwardedBy } from "../../tasks/account.ts";
import { Hold, inTurn, Unsent } from "./unsent.ts";

const MB = 1_000_000;
const holdOf = (unsent, account) => new Hold(unsent, account, { onClose: () => {} });
const isSettled = (promise) => Promise.race([promise.then(() => true), setImmediate(false)]);

test("a reply goes on when another caller makes room, though its own caller's oldest is unread", async () => {
  const unsent = new Unsent(10 * MB);
  const other = holdOf(unsent, "bob");
  other.take(10 * MB);
  holdOf(unsent, "ann").take(MB);
  const waiting = holdOf(unsent, "ann").take(MB);
  expect(await isSettled(waiting)).toBe(false);

  other.release();
  expect(await isSettled(waiting)).toBe(true);
  expect(holdOf(unsent, "ann").take(MB)).toBeUndefined();
});

test("forged callers hold no more than their peer may, and go on as room is made", async () => {
  const unsent = new Unsent(10 * MB);
  const holds = Array.from({ length: 11 }, (_, n) => holdOf(unsent, forwardedBy("peer", `${n}`)));
  const waiting = holds.map((hold) => hold.take(MB)).filter(Boolean);
  expect(waiting).toHaveLength(2);

  holds[1].release();
  expect(await Promise.all(waiting.map(isSettled))).toEqual([true, false]);
});

test("as many replies as a node has requests open go in order, and no more at once than fit", async () => {
  const unsent = new Unsent(10 * MB);
  const order = [];
  let [held, most] = [0, 0];
  const replies = Array.from({ length: 20_000 }, async (_, place) => {
    const hold = holdOf(unsent, "");
    await hold.take(MB);
    order.push(place);
    most = Math.max(most, ++held);
    await undefined;
    held--;
    hold.release();
  });

  await Promise.all(replies);
  expect(most).toBe(10);
  expect(order.every((place, index) => place === index)).toBe(true);
});

test("a download ends with its last piece, and does not wait for room for another", async () => {
  const unsent = new Unsent(MB);
  const download = inTurn([new Uint8Array(5)], 5, MB, holdOf(unsent, ""));
  await download.next();
  holdOf(unsent, "").take(MB);
  expect(await isSettled(download.next())).toBe(true);
});
