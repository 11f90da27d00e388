import { expect, test } from "vitest";
import { z } from "zod";
import digest from "../../examples/digest/agent.ts";
import { forever } from "../support/gate.ts";
import { localWebhooks, startHook, startWithHook } from "../support/hook.ts";
import { freePort } from "../support/ports.ts";
import { artifactText } from "../support/wire.ts";
import {
  deafen,
  follow,
  isLive,
  press,
  sharedBrowser,
  showsState,
  startDashboard,
  textAt,
  watchFeed,
} from "./browser.ts";

const open = sharedBrowser();

test("a newcomer runs the example from the page", async () => {
  const { server } = await startDashboard(digest);
  const page = await open(server);
  await follow(page, "Start the first one");
  await page.getByLabel("Message").fill("help");
  await press(page, "Send");
  await textAt(page, "section.panel").toContain("Send me Markdown");

  await page.getByLabel("Files").setInputFiles("examples/digest/samples/bread.md");
  await press(page, "Send");
  await textAt(page, ".question").toContain("Which topic");
  await page.getByLabel("Answer").fill("zeppelins");
  await press(page, "Send answer");
  await textAt(page, "[role=alert]").toContain("Give a number from 1 to");
  await page.getByLabel("Answer").fill("1");
  await press(page, "Send answer");
  await showsState(page, "Completed");
  await textAt(page, ".artifact").toContain("bread.md");
});

test("a message carries text, data, files and metadata, and can continue a context", async () => {
  const seen = [];
  const { server } = await startDashboard(({ input, contextId }) => {
    seen.push({ ...input.message, contextId });
  });
  const page = await open(server, "send");
  await page.getByLabel("Message").fill("naïve ☕");
  const buffer = Buffer.from([0, 255, 10]);
  await page.getByLabel("Files").setInputFiles({ name: "a.bin", mimeType: "x/y", buffer });
  await page.getByText("Data, metadata and context").click();
  await page.getByRole("textbox", { name: "Data", exact: true }).fill("{ n: 1 }");
  await page.getByLabel("Metadata").fill('{ "tag": "x" }');
  await press(page, "Send");
  await textAt(page, "[role=alert]").toContain("Invalid data: it is not JSON");

  await page.getByRole("textbox", { name: "Data", exact: true }).fill('{ "n": 1 }');
  await press(page, "Send");
  await follow(page, "Follow up");
  await page.getByLabel("Message").fill("again");
  await page.keyboard.press("Control+Enter");
  await showsState(page, "Completed");

  const file = { raw: "AP8K", filename: "a.bin", mediaType: "x/y" };
  expect(seen).toMatchObject([
    { parts: [{ text: "naïve ☕" }, { data: { n: 1 } }, file], metadata: { tag: "x" } },
    { parts: [{ text: "again" }], contextId: seen[0].contextId },
  ]);
});

test("the inbox turns a schema into a form, takes a credential, and records who acted", async () => {
  const schema = z.object({
    amount: z.number().max(100).describe("In euros"),
    method: z.enum(["card", "voucher"]),
    notify: z.boolean().default(true),
    tags: z.array(z.enum(["late", "broken"])),
    note: z.string().optional(),
    story: z.string(),
    address: z.object({ city: z.string() }).optional(),
  });
  const { server, wire } = await startDashboard(
    async (task) => {
      const escalate = { to: "managers", after: 1 };
      const { data } = await task.ask("refund", "How much?", { schema, timeout: "3h", escalate });
      const { credential } = await task.authorize("bank", "Sign in to the bank");
      return { data, isRight: credential.reveal() === "open-sesame" };
    },
    { queues: { managers: { notify() {} } } },
  );
  const page = await open(server, "inbox", { token: "" });
  await page.getByLabel("Operator token").fill("wrong");
  await press(page, "Log in");
  await textAt(page, "[role=alert]").toMatch(/token/i);
  await page.getByLabel("Operator token").fill(server.loginUrl);
  await page.getByLabel("Your name").fill("night shift");
  await press(page, "Log in");
  await textAt(page, ".empty").toContain("Nothing is waiting");

  const { id } = await wire.start("Order 7");
  await textAt(page, ".terms").toMatch(/Escalated to managers[23] h left/);
  await page.getByLabel("amount").fill("12.5");
  await page.getByLabel("method").selectOption("voucher");
  await page.getByLabel("story").fill("Two\nlines");
  await page.getByLabel("broken").check();
  await press(page, "Send answer");
  await page.getByLabel("Credential").fill("open-sesame");
  await press(page, "Supply credential");
  await textAt(page, ".empty").toContain("Nothing is waiting");

  expect((await wire.until(id, "COMPLETED")).artifacts[0].parts[0].data).toEqual({
    data: { amount: 12.5, method: "voucher", notify: true, tags: ["broken"], story: "Two\nlines" },
    isRight: true,
  });
  await page.goto(`${server.url}/dashboard/tasks/${id}`);
  await textAt(page, ".timeline").toMatch(/supplied by night shift.*Answered by night shift/s);
  await textAt(page, ".conversation .caller > small").toMatch(/^Caller\noperator/);
  expect(await page.content()).not.toContain("open-sesame");

  await press(page, "Log out");
  await textAt(page, "main").toContain("Operator token");
});

test("a stale answer from a second tab is refused, and does not answer the next question", async () => {
  const schema = z.enum(["approve", "decline"]);
  const { server, wire } = await startDashboard(async (task) => {
    const small = await task.ask("small", "Refund €5?", { schema });
    const large = await task.ask("large", "Refund €5,000?", { schema });
    return `${small.data} ${large.data}`;
  });
  const { id } = await wire.send("refunds");
  const second = await open(server, `tasks/${id}`, { before: watchFeed });
  await textAt(second, ".question").toContain("€5?");
  const first = await open(server, "inbox");
  await deafen(second);

  await press(first, "approve");
  await textAt(first, ".question").toContain("€5,000?");
  await press(second, "approve");
  await textAt(second, "[role=alert]").toMatch(/"small" is not open/);
  await textAt(second, ".question").toContain("€5,000?");

  await press(second, "decline");
  expect(artifactText(await wire.until(id, "COMPLETED"))).toBe("approve decline");
});

test("cancelling the root of a tree cancels every hop, with the reason", async () => {
  const port = await freePort();
  const to = (name) => ({ to: `http://127.0.0.1:${port}/agents/${name}`, message: name });
  const { server, wire } = await startDashboard(
    [
      { name: "root", run: (task) => task.delegate("plan", to("middle")) },
      {
        name: "middle",
        async run(task) {
          await task.step("think", (step) => step.usage({ cost: 0.25 }));
          await task.delegate("dig", to("leaf"));
        },
      },
      { name: "leaf", run: (task) => task.step("wait", forever) },
    ],
    { port },
  );
  const { id } = await wire.start();
  const page = await open(server, `tasks/${id}`);
  await textAt(page, ".tree .state").toBe("Working\nWorking\nWorking");
  await textAt(page, ".hop:has-text('plan')").toContain("cost 0.25");

  await textAt(page, ".timeline").toContain("Delegated “plan”");

  await press(page, "Cancel…");
  await page.getByLabel("Reason").fill("Wrong customer");
  await press(page, "Cancel the task");
  await textAt(page, ".tree .state").toBe("Cancelled\nCancelled\nCancelled");
  await textAt(page, ".timeline").toContain("Cancelled by operatorWrong customer");

  const leaves = await wire.at(`${server.url}/agents/leaf`).list();
  expect(leaves.tasks).toMatchObject([{ status: { state: "TASK_STATE_CANCELED" } }]);
  await page.locator(".hop", { hasText: "dig" }).click();
  await textAt(page, "h1").toBe("leaf");
  await isLive(page);
});

test("a webhook that was given up shows its attempts, and can be redriven", async () => {
  const hook = await startHook(() => 503);
  const { server, wire } = await startDashboard(
    () => "done",
    localWebhooks({ retry: { for: 50 } }),
  );
  const { id } = await startWithHook(wire, hook);
  const page = await open(server, `tasks/${id}/webhooks`);
  await textAt(page, "section.panel").toMatch(/Given up.*503/);

  hook.answer = () => 200;
  await press(page, "Redrive");
  await hook.until("COMPLETED");
  await textAt(page, "section.panel").toMatch(/Up to date.*HTTP 200/);
});

test("a retry that cannot be made says why in its dialog, and is not called late", async () => {
  const first = await startDashboard({ revision: "old", run: (task) => task.fail("broken") });
  const { id } = await first.wire.send("go");
  const { server } = await first.restart({ revision: "new", run: () => "done" });
  const page = await open(server, `tasks/${id}`);

  await press(page, "Retry…");
  await press(page, "Retry");
  await textAt(page, "dialog [role=alert]").toContain("which this node does not serve");
  await textAt(page, "main").not.toContain("late");
});

test("a click that was meant for another question answers nothing", async () => {
  const schema = z.enum(["yes", "no"]);
  const { server, wire } = await startDashboard(
    async (task) => (await task.ask("pay", "Pay?", { schema })).data,
  );
  const [first, second] = [await wire.send("5"), await wire.send("50000")];
  const page = await open(server, "inbox");
  const yes = page.getByRole("button", { name: "yes", exact: true });
  await yes.nth(1).click({ trial: true });
  // Clicks in the moment that the second card takes the place of the first.
  await page.evaluate(() => {
    const observer = new MutationObserver(() => {
      if (document.querySelectorAll("article").length > 1) return;
      observer.disconnect();
      document.querySelector("article button[value='0']").click();
    });
    observer.observe(document.body, { childList: true, subtree: true });
  });
  await wire.send("no", { taskId: first.id });
  await textAt(page, "article h2 a").toBe("50000");

  await yes.click({ trial: true });
  await yes.evaluate((button) =>
    button.dispatchEvent(new MouseEvent("click", { detail: 2, bubbles: true, cancelable: true })),
  );
  await press(page, "no");
  expect(artifactText(await wire.until(second.id, "COMPLETED"))).toBe("no");
});

test("a form sends an emptied list, a blank as null, and no group that was left alone", async () => {
  const schema = z.object({
    note: z.string().nullable(),
    notify: z.array(z.enum(["customer", "legal"])).default(["customer"]),
    address: z.object({ isHome: z.boolean().default(true), city: z.string() }).optional(),
  });
  const { server, wire } = await startDashboard(
    async (task) => (await task.ask("how", "How?", { schema })).data,
  );
  const { id } = await wire.send("go");
  const page = await open(server, `tasks/${id}`);
  await page.getByLabel("customer").uncheck();
  await press(page, "Send answer");
  const { artifacts } = await wire.until(id, "COMPLETED");
  expect(artifacts[0].parts[0].data).toEqual({ note: null, notify: [] });
});

test("an authenticated caller's task offers no follow-up", async () => {
  const { server, wire } = await startDashboard(() => "done", {
    authenticate: () => ({ id: "customer" }),
  });
  const page = await open(server, `tasks/${(await wire.send("go")).id}`);
  await showsState(page, "Completed");
  expect(await page.getByRole("link", { name: "Follow up" }).count()).toBe(0);
});
