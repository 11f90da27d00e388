import { expect, test } from "vitest";
import { systemClock } from "../tasks/clock.ts";
import { Kept } from "./kept.ts";

const token = (number) => [{ text: `token-${number}`, lead: 0 }];

function scene() {
  const commits = [];
  const commit = async (_, build) => commits.push(build());
  const core = { committer: { commit }, vault: { seal: () => "sealed" } };
  const lease = { task: { id: "m" }, isHeld: true, notice() {}, resume() {} };
  const kept = new Kept(core, lease, { clock: systemClock, stopped() {} }, true);
  return { kept, commits, lease };
}

test("polls fill only so much room, and leave as much for messages", async () => {
  const { kept, commits } = scene();
  for (let number = 0; number < 1100; number++) await kept.add(token(number), false);
  expect(commits).toHaveLength(1000);
  for (let number = 2000; number < 3100; number++) await kept.add(token(number), true);
  expect(commits).toHaveLength(2000);
});

test("requests that carry one new token at once share its commit, and each waits for it", async () => {
  const { kept, commits } = scene();
  const request = () => kept.add(token(1), false).then(() => commits.length);
  expect(await Promise.all([request(), request()])).toEqual([1, 1]);
});

test("a token is not sent by a follower that has lost its lease meanwhile", async () => {
  const { kept, lease } = scene();
  lease.isHeld = false;
  await expect(kept.add(token(1), true)).rejects.toMatchObject({ code: "LEASE_LOST" });
});
