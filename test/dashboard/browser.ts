import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from "vitest";
import { program } from "../support/programs.ts";
import { startServer } from "../support/server.ts";
import { launchChromium } from "./chromium.ts";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

export const TOKEN = "an-operator-token-for-the-tests";

export function startDashboard(agents, options = {}) {
  return startServer(agents, { operatorToken: TOKEN, ...options });
}

/**
 * One browser for the file. The function that it gives opens a view in a profile of its own, by the
 * login link. The test fails if the page throws, breaks its security policy or asks another origin.
 */
export function sharedBrowser() {
  let browser;
  beforeAll(async () => {
    const path = await program("chromium");
    browser = path && (await launchChromium(path));
  });
  beforeEach(({ skip }) => void (browser || skip("Chromium is not installed")));
  afterAll(() => browser?.close());

  return async ({ url, prefix = "" }, view = "", { token = TOKEN, before, ...options } = {}) => {
    const context = await browser.newContext({ locale: "en-GB", ...options });
    const faults = [];
    context.on("weberror", (thrown) => faults.push(thrown.error().stack));
    context.on("console", (line) => {
      if (/Content Security Policy/i.test(line.text())) faults.push(line.text());
    });
    context.on("request", (request) => {
      if (new URL(request.url()).origin !== url) faults.push(`It asked for ${request.url()}`);
    });
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });

    const page = await context.newPage();
    await before?.(page);
    await page.goto(`${url}${prefix}/dashboard/${view}${token && `#token=${token}`}`);
    if (token) await isLive(page);
    // A reload would lose this mark.
    await page.evaluate(() => Object.assign(window, { isFirstLoad: true }));
    return page;
  };
}

/** Waits on the text of all that the selector finds. */
export function textAt(page, selector) {
  return expect.poll(async () => (await page.locator(selector).allTextContents()).join("\n"), {
    interval: 40,
  });
}

export const isLive = (page) => textAt(page, ".liveness").toBe("Live");
export const showsState = (page, state) => textAt(page, ".page-title .state").toBe(state);
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();

export async function expectNoReload(page) {
  expect(await page.evaluate(() => window.isFirstLoad)).toBe(true);
}

/** axe finds no serious fault, and nothing sticks out at the side. */
export async function expectAccessible(page, view) {
  if (await page.evaluate(() => !window.axe)) await page.evaluate(AXE);
  const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
  const faults = violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
  expect(faults, view).toEqual([]);
  expect(
    await page.evaluate(() => document.body.scrollWidth - innerWidth),
    view,
  ).toBeLessThanOrEqual(0);
}

/** Given as `before`, it lets `deafen` stop a connection's news, as a stalled network would. */
export function watchFeed(page) {
  return page.addInitScript(() => {
    window.EventSource = class extends EventSource {
      constructor(url) {
        super(url);
        window.feed = this;
      }
    };
  });
}

export function deafen(page) {
  return page.evaluate(() => Object.assign(window.feed, { onmessage: null }).url);
}
