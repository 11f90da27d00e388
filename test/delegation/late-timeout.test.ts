/** A hop whose timeout is noticed late. */

import { expect, test } from "vitest";
import { movableClock } from "../support/server.ts";
import { artifactText } from "../support/wire.ts";
import { foreign, parent, taskIn, untilMirrors } from "./scene.ts";

test("a mirror that is always late to its timeout starts it again only once", async () => {
  const clock = movableClock();
  const endless = await foreign({
    SendMessage: () => ({ task: taskIn("WORKING") }),
    GetTask: () => taskIn("WORKING"),
    CancelTask: () => taskIn("CANCELED"),
  });
  let running = await parent(
    { to: endless.url, timeout: "5m", policy: { escalate: false } },
    { clock },
  );
  const { id } = await running.wire.start();
  await untilMirrors(running, id, [{ taskId: "t" }]);

  for (let absence = 0; absence < 2; absence++) {
    await running.server.close();
    expect(endless.count("CancelTask")).toBe(0);
    const calls = endless.count("GetTask") + endless.count("CancelTask");
    clock.advance(10 * 60_000);
    running = await running.restart();
    await expect.poll(() => endless.count("GetTask") + endless.count("CancelTask")).not.toBe(calls);
  }
  expect(endless.count("CancelTask")).toBe(1);
  expect(artifactText(await running.wire.until(id, "COMPLETED"))).toBe("timeout");
});
