import { expect, test } from "vitest";
import { attemptsOf, progressAfter } from "./attempts.ts";
import { webhookOptions } from "./options.ts";

const { retry } = webhookOptions.parse(undefined);
const fresh = { delivered: 0, failures: 0, failingSince: null, attempts: "[]" };

test("by default a post is retried after 1 s, doubling to 10 min, for 24 h", () => {
  const delays = [];
  let [row, at] = [fresh, 0];
  while ((row = progressAfter(row, { at, error: "HTTP 503" }, retry, 0)).next !== "give up") {
    delays.push(row.next);
    at += row.next;
  }

  for (const [index, delay] of delays.entries()) {
    expect(delay).toBeGreaterThanOrEqual(Math.min(1000 * 2 ** index, 600_000));
    expect(delay).toBeLessThanOrEqual(Math.min(1100 * 2 ** index, 600_000));
  }
  expect(at / 3_600_000).toBeGreaterThanOrEqual(24);
  expect((at - delays.at(-1)) / 3_600_000).toBeLessThan(24);
  expect(attemptsOf(row)).toHaveLength(10);
});

test("a success starts the count afresh, and Retry-After cannot hold a webhook past the longest delay", () => {
  const failed = progressAfter(fresh, { at: 5, error: "HTTP 429", retryAfter: Infinity }, retry, 0);
  expect(failed).toMatchObject({ failures: 1, failingSince: 5, next: 600_000 });
  expect(progressAfter(failed, { at: 9, generation: 3 }, retry, 0)).toMatchObject({
    delivered: 3,
    failures: 0,
    failingSince: null,
  });
});

test("a dead receiver is given up though each try is made by a node that has just started", () => {
  let [row, at] = [fresh, 0];
  while (at < 2 * retry.for && row.next !== "give up") {
    at += row.next ?? 0;
    row = progressAfter(row, { at, error: "HTTP 503" }, retry, at - 500);
  }
  expect(row.next).toBe("give up");
  expect(at).toBeLessThan(retry.for + 2 * retry.maxDelay);
});
