import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startCuttingProxy } from "../support/cutting-proxy.ts";
import { forever, gate } from "../support/gate.ts";
import { freePort } from "../support/ports.ts";
import { spawnServer } from "../support/process.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText } from "../support/wire.ts";
import {
  deafen,
  expectNoReload,
  follow,
  isLive,
  press,
  sharedBrowser,
  showsState,
  startDashboard,
  TOKEN,
  textAt,
  watchFeed,
} from "./browser.ts";

const open = sharedBrowser();

test("a task goes from submitted to working to completed, in the list and on its page", async () => {
  const [ahead, middle] = [gate(), gate()];
  const { server, wire } = await startDashboard({
    concurrency: 1,
    async run(task) {
      if (task.input.text === "ahead") return task.step("wait", ahead.pass);
      await task.step("write", async (step) => {
        await step.progress("Writing the report");
        const report = step.artifact("report.md");
        await report.append("# Findings\n\nThe first half");
        await middle.pass();
        await report.append(" and the **second**.");
      });
    },
  });
  const list = await open(server);
  await textAt(list, ".empty").toContain("No tasks yet");

  await wire.start("ahead");
  await ahead.reached;
  const { id } = await wire.start("a report");
  const row = "a.row:has-text('a report') .state";
  await textAt(list, row).toBe("Submitted");
  const page = await open(server, `tasks/${id}`);
  await showsState(page, "Submitted");

  ahead.open();
  await textAt(list, row).toBe("Working");
  await showsState(page, "Working");
  await textAt(page, "main > .notice").toBe("Writing the report");
  await textAt(page, ".artifact p").toBe("The first half");
  await textAt(page, ".artifact .badge").toBe("Incomplete");

  middle.open();
  await showsState(page, "Completed");
  await textAt(page, ".artifact strong").toBe("second");
  await textAt(page, ".artifact .badge").toBe("");
  await textAt(page, ".timeline").toContain("Step “write” done");
  await textAt(list, row).toBe("Completed");
  await textAt(list, ".counts").toContain("2 Completed");
  await Promise.all([list, page].map(expectNoReload));
});

test("a failure shows its real error and its unfinished artifact, and can be retried", async () => {
  const middle = gate();
  let isMended = false;
  const { server, wire } = await startDashboard((task) =>
    task.step("write", async (step) => {
      await step.artifact("draft").append("So far");
      await middle.pass();
      if (!isMended) throw new RangeError("The disk is full");
    }),
  );
  const page = await open(server, `tasks/${(await wire.start()).id}`);
  await showsState(page, "Working");

  middle.open();
  await showsState(page, "Failed");
  await textAt(page, ".failure").toContain("The disk is full");
  await textAt(page, ".artifact").toMatch(/Incomplete.*So far/);

  isMended = true;
  await press(page, "Retry…");
  await page.getByLabel("Also rerun").fill("wirte");
  await press(page, "Retry");
  await textAt(page, "dialog [role=alert]").toContain('no operation "wirte"');
  await page.getByLabel("Also rerun").fill("write\n");
  await press(page, "Retry");
  await showsState(page, "Completed");
  await textAt(page, ".facts").toContain("Retry of");
  await expectNoReload(page);
});

test("after the server is killed mid-stream, the page catches up and equals GetTask", async () => {
  const cwd = tempDir();
  writeFileSync(
    join(cwd, "agent.mjs"),
    `import { defineAgent } from "longhaul";
    export default defineAgent({ name: "writer", description: "Writes", async run(task) {
      const life = process.env.LIFE;
      await task.step("write", async (step) => {
        const text = step.artifact("result");
        for (let index = 0; index < 200; index++) await text.append(life + index + " ");
        if (life === "first") await new Promise(() => {});
      });
      await task.ask("more", "More?");
      await task.artifact("figures", { words: 200 });
    } });`,
  );
  const args = ["agent.mjs", "--port", `${await freePort()}`];
  const serve = (LIFE) => spawnServer(args, { cwd, env: { LIFE, LONGHAUL_OPERATOR_TOKEN: TOKEN } });

  const first = await serve("first");
  const { id } = await first.wire.start();
  const page = await open(first, `tasks/${id}`);
  await textAt(page, ".artifact").toContain("first199");

  await first.kill();
  await textAt(page, ".liveness").toContain("may be out of date");
  const { wire } = await serve("second");
  const asking = await wire.until(id, "INPUT_REQUIRED");
  await isLive(page);
  await textAt(page, ".artifact p").toBe(artifactText(asking).trim());
  await textAt(page, ".timeline").toContain("Recovered after a crash");

  // The rest reaches the page as events, which it folds.
  await follow(page, "JSON");
  await wire.send("no", { taskId: id });
  const shown = async () => JSON.parse(await page.locator(".panel .code").textContent());
  await expect.poll(shown).toEqual(await wire.until(id, "COMPLETED"));
  await expectNoReload(page);
});

test("N3: a task beyond the pages read so far is caught when it changes unseen", async () => {
  const { server, wire } = await startDashboard(async (task) => {
    if (task.input.text === "the oldest") await task.ask("go", "Go on?");
  });
  const oldest = await wire.send("the oldest");
  await Promise.all(Array.from({ length: 130 }, (_, index) => wire.send(`filler ${index}`)));
  const proxy = await startCuttingProxy(server.url);
  const page = await open(proxy);
  await textAt(page, ".counts").toContain("131 All");
  await textAt(page, ".task-list").toContain("filler");
  await textAt(page, ".task-list").not.toContain("the oldest");

  proxy.isDown = true;
  proxy.cut();
  await textAt(page, ".liveness").toContain("Behind");
  await wire.send("yes", { taskId: oldest.id });
  proxy.isDown = false;
  await textAt(page, "li[data-index='0']").toMatch(/Completed\s+the oldest/);

  const lastIndex = async () => {
    await page.keyboard.press("End");
    return page.locator(".task-list li").last().getAttribute("data-index");
  };
  await expect.poll(lastIndex, { interval: 100 }).toBe("130");
  await expectNoReload(page);
});

test("Q2: 500 chunks are one growing artifact, with raw events, on one connection", async () => {
  const [start, middle] = [gate(), gate()];
  const words = Array.from({ length: 500 }, (_, index) => `word${index} `);
  const { server, wire } = await startDashboard((task) =>
    task.step("write", async (step) => {
      await start.pass();
      const text = step.artifact("text");
      for (const [index, word] of words.entries()) {
        if (index === 250) await middle.pass();
        await text.append(word);
      }
    }),
  );
  const { id } = await wire.start();
  const streams = [];
  const before = (page) =>
    page.on("request", (request) => {
      if (request.resourceType() === "eventsource") streams.push(request.url());
    });
  const page = await open(server, "", { before });
  await page.locator("a.row").click();
  await showsState(page, "Working");

  start.open();
  await textAt(page, ".artifact p").toBe(words.slice(0, 250).join("").trim());
  middle.open();
  await showsState(page, "Completed");
  await textAt(page, ".artifact p").toBe(words.join("").trim());

  await follow(page, "Events");
  await page.locator("summary", { hasText: "word77" }).click();
  await textAt(page, ".events .code").toContain('"append": true');
  await follow(page, "Latest");
  await textAt(page, ".events li:last-child").toContain("Completed");

  const [download] = await Promise.all([page.waitForEvent("download"), follow(page, "Export")]);
  const exported = JSON.parse(Buffer.concat(await (await download.createReadStream()).toArray()));
  expect(exported.task).toEqual(await wire.get(id));
  expect(streams).toHaveLength(1);
});

test("a page that wakes from sleep leaves its silent connection and catches up", async () => {
  const { server, wire } = await startDashboard(() => "done");
  const page = await open(server, "", { before: watchFeed });
  await textAt(page, ".empty").toContain("No tasks yet");

  // The old connection stays open and says nothing, and the wall clock jumps.
  await deafen(page);
  await wire.send("while asleep");
  await page.evaluate(() => {
    const { now } = Date;
    Date.now = () => now() + 3_600_000;
  });
  await textAt(page, ".task-list").toContain("while asleep");
  expect(await page.evaluate(() => window.feed.onmessage !== null)).toBe(true);
});

test("a hidden tab gives up its connection, and catches up when it is shown", async () => {
  const { server, wire } = await startDashboard(() => "done");
  const page = await open(server, "", { before: watchFeed });
  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
      return window.feed.readyState === EventSource.CLOSED;
    }, value);

  expect(await setHidden(true)).toBe(true);
  await wire.send("unseen");
  expect(await setHidden(false)).toBe(false);
  await textAt(page, ".task-list").toContain("unseen");
});

test("filters live in the URL, and stranded tasks stand out", async () => {
  const first = await startDashboard([
    { name: "new", run: () => "done" },
    { name: "old", run: (task) => task.step("wait", forever) },
  ]);
  await first.wire.at(`${first.server.url}/agents/old`).start("left behind");
  const done = await first.wire.send("finished");
  const { server } = await first.restart([{ name: "new", run: () => "done" }]);

  const page = await open(server);
  await textAt(page, ".row.flagged").toMatch(/Stranded\s+left behind/);
  await press(page, "1 Stranded");
  await textAt(page, ".row .title").toBe("Stranded left behind");
  await press(page, "1 Completed");
  await page.reload();
  await textAt(page, ".row .title").toBe(" finished");

  await page.getByLabel("Caller").fill("nobody");
  await follow(page, "Clear the filters");
  await textAt(page, ".task-list").toContain("left behind");
  await page.getByLabel("Task id").fill(` ${done.id} `);
  await textAt(page, ".row .title").toBe(" finished");
});
