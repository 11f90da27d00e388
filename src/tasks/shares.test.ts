import { expect, test } from "vitest";
import { forwardedBy } from "./account.ts";
import { Shares } from "./shares.ts";

const behind = (caller) => forwardedBy("proxy", caller);

test.each([
  ["a caller", () => "hog", "ann", 10],
  ["a caller behind a proxy", () => behind("hog"), behind("ann"), 19],
  ["a peer that forges its callers", (n) => behind(`${n}`), "ann", 10],
])("what %s holds past its share takes no room from others", (_, hog, other, free) => {
  const shares = new Shares(100);
  for (let n = 0; n < 20; n++) shares.addUpToShare(hog(n), 7);
  expect([shares.free, shares.roomFor(hog(20))]).toEqual([free, 0]);
  expect(shares.roomFor(other)).toBeGreaterThan(0);
});

test("all that one node lets callers take is counted, in whatever order", () => {
  const [taken, counted] = [new Shares(100), new Shares(100)];
  for (const account of [behind("ann"), behind("bob"), "eve", ""])
    taken.add(account, taken.roomFor(account));
  for (const [account, count] of [...taken.holders].reverse()) counted.addUpToShare(account, count);
  expect(counted.holders).toEqual(taken.holders);
});
