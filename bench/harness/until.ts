import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS: number = 200;
const PATIENCE_MS: number = 10 * 60_000;

export async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await holds())) {
    assert.ok(performance.now() < deadline, `Gave up waiting until ${what}`);
    await sleep(POLL_MS);
  }
}
