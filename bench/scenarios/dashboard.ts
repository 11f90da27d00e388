/** The dashboard in Chromium, over a large and busy store. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { Page } from "playwright-core";
import { Pool } from "undici";
import { launchChromium } from "../../test/dashboard/chromium.ts";
import type { Bench } from "../harness/bench.ts";
import { longhaul } from "../harness/contenders.ts";
import { percentile } from "../harness/measure.ts";
import { figure, table } from "../harness/report.ts";
import { call, sending } from "../harness/rpc.ts";

const STORED: number = 100_000;
const STREAMING: number = 200;
const CHUNKS: number = 10_000;
const CLIENTS: number = 50;

// The tests' support code has no types, so the compiler is not shown it.
const PROGRAMS: string = "../../test/support/programs.ts";

export default async function dashboard(bench: Bench): Promise<string> {
  const { install, program } = await import(PROGRAMS);
  await install("chromium");
  const chromium: string | undefined = await program("chromium");
  assert.ok(chromium, "Chromium is not installed");

  const token = (process.env.LONGHAUL_OPERATOR_TOKEN = randomUUID());
  const { url } = await bench.start(longhaul("SQLite", "writer.ts"));
  const pool = new Pool(url, { connections: CLIENTS });
  const send = async (order: string, returnImmediately: boolean): Promise<string> => {
    const params = { ...sending(order), configuration: { returnImmediately } };
    return (await call(pool, "SendMessage", params)).task?.id ?? assert.fail("No task began");
  };

  const browser = await launchChromium(chromium);
  try {
    let sent = 0;
    const fill = async (): Promise<void> => {
      while (sent++ < STORED) await send("0", false);
    };
    await Promise.all(Array.from({ length: CLIENTS }, fill));
    // Ten chunks a second each, for longer than the run.
    for (let index = 0; index < STREAMING; index++) await send("36000 100", true);

    const openings: number[] = [];
    const frames: number[] = [];
    for (let round = 0; round < bench.rounds; round++) {
      // A new profile, so nothing is cached and the login is part of the time.
      const page = await browser.newPage({ locale: "en" });
      await page.goto(`${url}/dashboard/#token=${token}`, { waitUntil: "commit" });
      openings.push(await timeToList(page));

      await page.goto(`${url}/dashboard/tasks/${await send(`${CHUNKS} 1`, true)}`);
      frames.push(...(await framesUntilCompleted(page)));
      const last = page.locator(".artifact strong").last();
      await last.filter({ hasText: `${CHUNKS - 1}` }).waitFor({ state: "attached" });
      await page.close();
    }

    const row = (name: string, times: number[], limit: number): string[] => [
      name,
      ...[50, 99, 100].map((percent) => figure(percentile(times, percent))),
      `${times.filter((time) => time > limit).length} of ${times.length} over ${figure(limit)} ms`,
    ];
    return table(
      `The dashboard, with ${figure(STORED)} tasks stored and ${STREAMING} streaming (SQLite)`,
      ["", "p50 ms", "p99 ms", "Longest ms", "Slow"],
      [
        row("From the login link to the list and its counts", openings, 1000),
        row(`Between frames, while ${figure(CHUNKS)} chunks of Markdown arrive`, frames, 100),
      ],
    );
  } finally {
    await Promise.all([browser.close(), pool.destroy()]);
  }
}

/** By the page's own clock, which starts with the navigation. */
async function timeToList(page: Page): Promise<number> {
  const shown = await page.waitForFunction(
    (working) =>
      document.querySelector("a.row") &&
      document.querySelector(".counts")?.textContent?.includes(`${working} Working`) &&
      performance.now(),
    STREAMING,
  );
  return Number(await shown.jsonValue());
}

/** Keeps the end of the text in view, as someone reading along would. */
async function framesUntilCompleted(page: Page): Promise<number[]> {
  await page.locator(".page-title .state", { hasText: "Working" }).waitFor();
  return page.evaluate(async () => {
    const gaps: number[] = [];
    let last = await new Promise<number>(requestAnimationFrame);
    while (document.querySelector(".page-title .state")?.textContent === "Working") {
      scrollTo(0, document.body.scrollHeight);
      const now = await new Promise<number>(requestAnimationFrame);
      gaps.push(now - last);
      last = now;
    }
    return gaps;
  });
}
