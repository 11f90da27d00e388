import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { z } from "zod";
import { markdownSections, plainSections } from "../../dashboard/content/sections.ts";
import { gate } from "../support/gate.ts";
import { localWebhooks, startHook, startWithHook } from "../support/hook.ts";
import { freePort } from "../support/ports.ts";
import {
  expectAccessible,
  follow,
  press,
  sharedBrowser,
  showsState,
  startDashboard,
  textAt,
} from "./browser.ts";

const open = sharedBrowser();
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** A second of silence, at 8 kHz. */
function wave() {
  const header =
    "52494646641f000057415645666d74201000000001000100401f0000401f00000100080064617461401f0000";
  return Buffer.concat([Buffer.from(header, "hex"), Buffer.alloc(8000, 128)]).toString("base64");
}

/** A server whose tasks fill every view, with `text(FIELD)` in each field that an agent supplies. */
async function startScene(text, outside) {
  const port = await freePort();
  const hook = await startHook(() => ({ status: 500, body: text("webhook reply") }));
  const schema = z
    .object({
      [text("property")]: z.enum([text("choice"), "b"]).describe(text("help")),
      n: z.int(),
    })
    .meta({ title: text("title") });
  const skill = { id: "s", name: text("skill"), description: text("about"), tags: [] };
  const raw = (field) => Buffer.from(text(field)).toString("base64");

  const main = {
    description: text("description"),
    skills: [{ ...skill, examples: [text("example")] }],
    async run(task) {
      if (task.input.text === "ask") await task.ask(text("question"), text("prompt"), { schema });
      await task.delegate(text("hop"), {
        to: `http://127.0.0.1:${port}/agents/child`,
        message: "go",
      });
      await task.artifact(
        text("artifact"),
        [
          { text: `${text("markdown")}\n\n[link](javascript:ran=1) ![picture](${outside}/a.png)` },
          { text: text("html"), mediaType: "text/html" },
          { raw: raw("svg"), mediaType: "image/svg+xml", filename: text("filename") },
          { url: "javascript:ran=1", mediaType: text("type") },
          { url: `${outside}/b.png`, mediaType: "image/png" },
          { data: { [text("key")]: text("value") } },
        ],
        { description: text("summary") },
      );
      await task.step(text("step"), async (step) => {
        await step.progress(text("progress"));
        step.usage({ [text("count")]: 1, cost: 2 });
      });
      throw Object.assign(new Error(text("error")), { name: text("name") });
    },
  };
  const options = { port, ...localWebhooks({ retry: { for: 20 } }) };
  const { server, wire } = await startDashboard(
    [main, { name: "child", run: () => "ok" }],
    options,
  );
  const asking = await wire.send("ask");
  const fields = { contextId: text("context"), metadata: { note: text("metadata") } };
  const { id } = await startWithHook(wire, hook, text("message"), fields);
  await wire.until(id, "FAILED");

  // Each view, and what shows that it has loaded.
  const views = {
    "": "a.row",
    inbox: ".question select",
    overview: ".plot svg",
    send: "form.panel",
    [`tasks/${asking.id}`]: ".question select",
    [`tasks/${id}`]: ".hop",
    [`tasks/${id}/webhooks`]: "tbody tr",
    [`tasks/${id}/events`]: ".events",
    [`tasks/${id}/json`]: ".panel .code",
    "tasks/unknown": ".empty a",
  };
  async function* tour(page) {
    for (const [view, sign] of Object.entries(views)) {
      await page.evaluate((to) => history.pushState(null, "", to), `/dashboard/${view}`);
      await page.locator(sign).first().waitFor();
      yield view;
    }
  }
  return { server, tour };
}

test("markup is shown as text in every field that an agent supplies", async () => {
  const outside = await startHook();
  const markup = (field) =>
    `<svg data-inert="${field}" onload="ran=1"><script>ran=1</script></svg>`;
  const supplied = new Set();
  const { server, tour } = await startScene(
    (field) => supplied.add(field) && markup(field),
    outside.origin,
  );
  // With the security policy off, so that the page's own care is what is tested.
  const page = await open(server, "", { bypassCSP: true });

  let shown = "";
  for await (const view of tour(page)) {
    for (const summary of await page.locator(".conversation summary, .failure summary").all()) {
      await summary.click();
    }
    // What was folded away is drawn only after the toggle event.
    await expect.poll(() => page.locator("details[open] > summary:only-child").count()).toBe(0);
    shown += (await page.locator("main").textContent()).replaceAll('\\"', '"');
    const live = "[data-inert], main script, iframe, object, embed, main img, [href^='javascript']";
    expect(await page.locator(live).count(), view).toBe(0);
  }

  // Each field was really on the page, but for one that the server does not keep.
  expect([...supplied].filter((field) => !shown.includes(markup(field)))).toEqual([
    "webhook reply",
  ]);
  expect(shown).toContain("Open image: picture");
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  expect(outside.requests).toEqual([]);
});

test.for([
  ["light, on a desk", { colorScheme: "light" }],
  ["dark, on a phone", { colorScheme: "dark", viewport: { width: 375, height: 740 } }],
])("axe finds no serious fault, and nothing overflows: %s", async ([, options]) => {
  const { server, tour } = await startScene((field) => `The ${field}`, "http://127.0.0.1:9");

  const login = await open(server, "", { ...options, token: "" });
  await login.getByLabel("Operator token").waitFor();
  await expectAccessible(login);

  const page = await open(server, "", options);
  for await (const view of tour(page)) {
    await expectAccessible(page, view);
  }
});

test("artifacts are drawn by their type, and the rest are downloads", async () => {
  const large = Buffer.concat([Buffer.from(PIXEL, "base64"), Buffer.alloc(300_000)]);
  const watched = gate();
  const { server } = await startDashboard(async (task) => {
    await task.step("wait", watched.pass);
    await task.artifact("table", "| a | b |\n|---|---|\n| 1 | 2 |");
    await task.artifact("main.py", "# not a heading");
    await task.artifact("figures", { total: 3 });
    await task.artifact("small", { raw: PIXEL, mediaType: "image/png" });
    await task.artifact("large", { raw: large.toString("base64"), mediaType: "image/png" });
    await task.artifact("sound", { raw: wave(), mediaType: "audio/wav" });
    await task.artifact("film", { raw: wave(), mediaType: "video/webm" });
    await task.artifact("blob.bin", new Uint8Array([0, 1, 255]));
    await task.artifact("deep", `${">".repeat(5000)} still here`);
  });
  const page = await open(server, "send");
  await page.getByLabel("Message").fill("go");
  await press(page, "Send");
  await showsState(page, "Working");
  watched.open();
  await showsState(page, "Completed");

  await textAt(page, ".artifact td").toBe("1\n2");
  await textAt(page, ".artifact .code").toBe('# not a heading\n{\n  "total": 3\n}');
  await textAt(page, ".artifact:last-child").toContain("still here");
  const read = (selector, key) =>
    expect.poll(() =>
      page.locator(selector).evaluateAll((all, key) => all.map((each) => each[key]), key),
    );
  await read(".artifact img", "naturalWidth").toEqual([1, 1]);
  await read("audio, video", "duration").toEqual([1, 1]);

  const saving = page.waitForEvent("download");
  await press(page.getByRole("region", { name: "blob.bin" }), "Download");
  const download = await saving;
  expect([download.suggestedFilename(), ...readFileSync(await download.path())]).toEqual([
    "blob.bin",
    0,
    1,
    255,
  ]);

  await follow(page, "Overview");
  await textAt(page, ".totals tbody").toMatch(/^test10/);
});

test("long text is cut into sections that lose nothing, and never inside a block or a character", () => {
  const code = `\`\`\`\`md\n${"```\n\ncode\n\n".repeat(500)}\`\`\`\`\n\n`;
  const markdown = `${"Some words.\n\n".repeat(400)}${code}${"- item\n\n  more\n\n".repeat(400)}`;
  const sections = markdownSections(markdown);
  expect(sections.join("")).toBe(markdown);
  expect(sections.length).toBeGreaterThan(3);
  expect(sections.filter((section) => section.includes(code))).toHaveLength(1);
  expect(sections.filter((section) => section.startsWith(" "))).toEqual([]);

  const faces = `x${"😀".repeat(5000)}`;
  expect(plainSections(faces).join("")).toBe(faces);
  expect(plainSections(faces).map((section) => section.isWellFormed())).toEqual(
    Array(4).fill(true),
  );
});
