/** A parent whose server is away for days, while its child's is not. */

import { expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { movableClock } from "../support/server.ts";
import { artifactText, statusText } from "../support/wire.ts";
import { child, parent, untilMirrors } from "./scene.ts";

const DAY = 86_400_000;

test("a child is not timed out for the time that nobody followed it", async () => {
  const [clock, work] = [movableClock(), gate()];
  const asker = await child(
    async (task) => {
      await task.step("work", work.pass);
      return (await task.ask("approve", "Go on?", { timeout: "7d" })).text;
    },
    { clock },
  );
  const running = await parent({ to: asker.url }, { clock });
  const { id } = await running.wire.start();
  await untilMirrors(running, id, [{ taskId: expect.any(String) }]);

  await running.server.close();
  work.open();
  await expect.poll(asker.states).toEqual(["INPUT_REQUIRED"]);
  clock.advance(2 * DAY);
  const { wire } = await running.restart();

  expect(statusText(await wire.until(id, "INPUT_REQUIRED"))).toBe("Go on?");
  expect(artifactText(await wire.send("yes", { taskId: id }))).toBe("yes");
});

test("a message in doubt is not sent again once the child may have forgotten it", async () => {
  const clock = movableClock();
  const payer = await child(() => "paid", { clock });
  let losesReplies = true;
  async function lossy(url, init) {
    const response = await fetch(url, init);
    if (!losesReplies || init?.method !== "POST") return response;
    await response.text();
    throw new TypeError("fetch failed");
  }
  const running = await parent(
    { to: "payer", policy: { cancelTimeout: 10 } },
    { clock, remotes: { payer: { url: payer.url, fetch: lossy } } },
  );
  const { id } = await running.wire.start();
  await expect.poll(payer.states).toEqual(["COMPLETED"]);

  await running.server.close();
  losesReplies = false;
  clock.advance(2 * DAY);
  const { wire } = await running.restart();

  await expect.poll(async () => (await wire.get(id)).status.state).not.toMatch(/WORKING/);
  expect(await payer.states()).toEqual(["COMPLETED"]);
  expect(statusText(await wire.get(id))).toContain("outcome unknown");
});
