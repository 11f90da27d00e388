/** The dashboard in Chromium, over a large and busy store. */

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { launchChromium } from "../../../test/dashboard/chromium.ts";
import type { Bench } from "../../harness/bench.ts";
import { begin, sending } from "../../harness/calls.ts";
import { longhaul, path, withFlags } from "../../harness/contenders.ts";
import { percentile } from "../../harness/measure.ts";
import { stockStore } from "../../harness/stock.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, table } from "../../report/table.ts";

const STORED: number = 100_000;
const STREAMING: number = 200;
const CHUNKS: number = 10_000;

// The tests' support code has no types, so the compiler is not shown it.
const PROGRAMS: string = "../../../test/support/programs.ts";

export async function dashboard(bench: Bench): Promise<Findings> {
  const { install, program } = await import(PROGRAMS);
  await install("chromium");
  const chromium: string | undefined = await program("chromium");
  assert.ok(chromium, "Chromium is not installed");

  const stored = bench.scaled(STORED);
  const { store } = await stockStore(bench, stored, 1);
  const bothAgents = withFlags(longhaul("SQLite", "writer.ts"), path("../servers/longhaul.ts"));
  const server = await bench.start(bothAgents, store);
  const { url, operatorToken: token } = server;
  const write = async (order: string): Promise<string> => (await begin(server, sending(order))).id;

  const browser = await launchChromium(chromium);
  try {
    // Ten chunks a second each, for longer than the run.
    for (let index = 0; index < STREAMING; index++) await write("36000 100");

    const openings: number[] = [];
    const frames: number[] = [];
    for (let round = 0; round < bench.brief.rounds; round++) {
      // A new profile, so nothing is cached and the login is part of the time.
      const page = await browser.newPage({ locale: "en" });
      await page.goto(`${url}/dashboard/#token=${token}`, { waitUntil: "commit" });
      openings.push(await timeToList(page));

      await page.goto(`${url}/dashboard/tasks/${await write(`${CHUNKS} 1`)}`);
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
    return {
      tables: [
        table(
          `The dashboard, with ${figure(stored)} tasks stored and ${STREAMING} streaming (SQLite)`,
          ["", "p50 ms", "p99 ms", "Longest ms", "Slow"],
          [
            row("From the login link to the list and its counts", openings, 1000),
            row(`Between frames, while ${figure(CHUNKS)} chunks of Markdown arrive`, frames, 100),
          ],
        ),
      ],
    };
  } finally {
    await browser.close();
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
