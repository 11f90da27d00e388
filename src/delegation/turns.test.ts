import { expect, test } from "vitest";
import { Turns } from "./turns.ts";

test("a crowd is let through in order, a part of it in each turn of the event loop", async () => {
  const turns = new Turns();
  const passed = [];
  const everyone = Array.from({ length: 500 }, (_, index) => index);
  for (const index of everyone) Promise.resolve(turns.take()).then(() => passed.push(index));

  let most = 0;
  while (passed.length < everyone.length) {
    const before = passed.length;
    await new Promise((resolve) => setImmediate(resolve));
    most = Math.max(most, passed.length - before);
  }
  expect(most).toBeLessThanOrEqual(100);
  expect(passed).toEqual(everyone);
  await new Promise((resolve) => setImmediate(resolve));
  expect(turns.take()).toBeUndefined();
});
