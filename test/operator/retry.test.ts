import { expect, test } from "vitest";
import { child, QUICK } from "../delegation/scene.ts";
import { forever } from "../support/gate.ts";
import { inspectStore } from "../support/server.ts";
import { artifactText, statusText } from "../support/wire.ts";
import { asks, entries, operated } from "./scene.ts";

/** Steps that are counted, and fail for as long as their names are in `broken`. */
function workshop(...names) {
  const [ran, broken] = [[], new Set(names)];
  const step = (task, name, work = () => name) =>
    task.step(name, (context) => {
      ran.push(name);
      if (broken.has(name)) throw new Error(`${name} is down`);
      return work(context);
    });
  return { ran, broken, step };
}

const retried = async ({ api, wire }, id, state, body) =>
  wire.until((await api.post(`tasks/${id}/retry`, body)).taskId, state);

const refusal = async ({ api }, id, body) => (await api.post(`tasks/${id}/retry`, body)).message;

test("a retry that was removed can be made again, once nothing of it is left", async () => {
  const { step } = workshop("send");
  const running = await operated((task) => step(task, "send"));
  const { id } = await running.wire.send("go");
  const again = await retried(running, id, "FAILED");

  await running.adapter.db.deleteFrom("tasks").where("id", "=", again.id).execute();
  expect(await refusal(running, id)).toContain("still being removed");
  while (await inspectStore(running).remains.clearPiece());
  expect((await retried(running, id, "FAILED")).id).toBe(again.id);
});

test("a retry is a new, linked task that reuses steps, answers and artifacts, and happens once", async () => {
  const { ran, broken, step } = workshop("send");
  const running = await operated(async (task) => {
    await step(task, "draft", async (context) => {
      context.usage({ cost: 1 });
      const draft = context.artifact("draft");
      await draft.append("one ");
      await draft.append("two");
    });
    const answer = await asks(task);
    return `${answer} ${await step(task, "send")} ${task.input.text}`;
  });
  const { api, wire } = running;
  const { id, contextId } = await wire.send("go");
  expect(await api.post(`tasks/${id}/retry`)).toMatchObject({ status: 409 });
  const failed = await wire.send("yes", { taskId: id });

  broken.clear();
  const tries = await Promise.all([1, 2].map(() => api.post(`tasks/${id}/retry`)));
  expect(tries.map(({ status }) => status).sort()).toEqual([409, undefined]);
  const task = await wire.until(tries.find(({ taskId }) => taskId).taskId, "COMPLETED");

  expect(ran).toEqual(["draft", "send", "send"]);
  expect([artifactText(task), task.contextId]).toEqual(["yes send go", contextId]);
  expect(task.artifacts[0]).toEqual(failed.artifacts[0]);
  expect(task.metadata.usage).toBeUndefined();
  expect(await wire.get(id)).toEqual(failed);

  const [before, after] = await Promise.all([id, task.id].map((each) => api.get(`tasks/${each}`)));
  expect([before.retriedAs, after.retryOf]).toEqual([task.id, id]);
  expect(entries(before, "action")).toMatchObject([{ action: "retry", by: "Night shift" }]);
  expect(entries(after, "step").map(({ outcome }) => outcome)).toEqual([
    "reused",
    "reused",
    "done",
  ]);
});

test("a failure that the task made up for is not run again, but one that it threw on is", async () => {
  const { ran, broken, step } = workshop("charge", "ship");
  const running = await operated(async (task) => {
    await step(task, "charge").catch(() => step(task, "invoice"));
    await step(task, "ship").catch((error) => step(task, "warn").then(() => Promise.reject(error)));
  });
  const { id } = await running.wire.send("go");
  broken.clear();
  await retried(running, id, "COMPLETED", { reuseRest: true });
  expect(ran).toEqual(["charge", "invoice", "ship", "warn", "ship"]);
});

test("a failure that is named runs again, and a later approval is asked for again", async () => {
  const { ran, broken, step } = workshop("quote");
  const running = await operated(async (task) => {
    await step(task, "quote").catch(() => {});
    await asks(task);
    task.fail("No quote");
  });
  const { id } = await running.wire.send("go");
  await running.wire.send("yes", { taskId: id });
  broken.clear();

  expect(await running.api.post(`tasks/${id}/retry`, { rerun: ["qoute"] })).toMatchObject({
    status: 400,
  });
  await retried(running, id, "INPUT_REQUIRED", { rerun: ["quote"] });
  expect(ran).toEqual(["quote", "quote"]);
});

test("a credential is asked for again, and the steps that used it are not repeated", async () => {
  const { ran, broken, step } = workshop("write");
  const running = await operated(async (task) => {
    const { credential } = await task.authorize("bank", "Log in");
    await step(task, "read");
    return step(task, "write", () => credential.reveal());
  });
  const { wire } = running;
  const { id } = await wire.send("go");
  await wire.supply(id, "bank", "first");
  await wire.until(id, "FAILED");

  broken.clear();
  expect(await refusal(running, id)).toMatch(/"bank" would run again.*"read"/);
  const again = await retried(running, id, "AUTH_REQUIRED", { reuseRest: true });
  await wire.supply(again.id, "bank", "second");
  expect(artifactText(await wire.until(again.id, "COMPLETED"))).toBe("second");
  expect(ran).toEqual(["read", "write", "write"]);
});

test("a retry has its own copies of large files, which outlive the failed task", async () => {
  const { broken, step } = workshop("check");
  const content = "a large file ".repeat(100);
  const run = async (task) => {
    const file = await step(task, "pick", () => task.input.files[0]);
    await task.artifact("copy", file);
    await step(task, "check");
    await asks(task);
    return `${(await file.readText()).length} ${(await task.input.files[0].readText()).length}`;
  };
  const running = await operated(run, { files: { inlineBytes: 100 } });
  const { id } = await running.wire.send([{ raw: btoa(content), filename: "a.txt" }]);
  broken.clear();
  const again = await retried(running, id, "INPUT_REQUIRED");

  await running.adapter.db.deleteFrom("tasks").where("id", "=", id).execute();
  expect(artifactText(await running.wire.send("yes", { taskId: again.id }))).toBe("1300 1300");
  const { task } = await running.api.get(`tasks/${again.id}`);
  expect(await (await fetch(task.artifacts[0].parts[0].url)).text()).toBe(content);
});

test("a finished delegation is reused; one that failed or was under way is sent again", async () => {
  const { ran, broken, step } = workshop("fails", "hangs");
  const other = await child(async (task) => {
    const { text } = task.input;
    if (text === "hangs" && broken.has(text)) await task.sleep("hang", "1h");
    return step(task, text);
  });
  const running = await operated(async (task) => {
    const policy = { ...QUICK, retries: 0, escalate: false };
    const hand = async (name) =>
      (await task.delegate(name, { to: other.url, message: name, policy })).text;
    return [await hand("works"), ...(await Promise.all([hand("hangs"), hand("fails")]))].join();
  });
  const failed = await running.wire.send("go");
  expect(statusText(failed)).toContain('"fails" was not done');
  await expect
    .poll(async () =>
      (await running.api.get(`tasks/${failed.id}/tree`)).children.every(({ endedAt }) => endedAt),
    )
    .toBe(true);

  broken.clear();
  expect(artifactText(await retried(running, failed.id, "COMPLETED"))).toBe("works,hangs,fails");
  expect(ran.sort()).toEqual(["fails", "fails", "hangs", "works"]);
});

test("a step that may have undone another is named, and both can be run again", async () => {
  const { ran, broken, step } = workshop("charge");
  const running = await operated(async (task) => {
    await step(task, "reserve");
    await step(task, "charge").catch(async (cause) => {
      await step(task, "release");
      throw new Error("Could not charge", { cause });
    });
  });
  const { id } = await running.wire.send("go");
  broken.clear();
  expect(await refusal(running, id)).toMatch(/"charge" would run again.*"release"/);
  await retried(running, id, "COMPLETED", { rerun: ["reserve", "release"] });
  expect(ran).toEqual(["reserve", "charge", "release", "reserve", "charge"]);
});

test("a retry that would change nothing, or mix old results with new, is refused", async () => {
  const { broken, step } = workshop("price");
  const running = await operated(async (task) => {
    const price = await step(task, "price", () => 10).catch(() => 0);
    const total = await step(task, "total", () => price * 3);
    return price ? `${total}` : task.fail("No price");
  });
  const { id } = await running.wire.send("go");
  broken.clear();
  expect(await refusal(running, id)).toMatch(/No recorded operation.*"price"/);
  expect(await refusal(running, id, { rerun: ["price"] })).toContain('"total"');
  const task = await retried(running, id, "COMPLETED", { rerun: ["price", "total"] });
  expect(artifactText(task)).toBe("30");
});

test("an approval is asked for again after a new credential", async () => {
  const { step } = workshop("delete");
  const running = await operated(async (task) => {
    await task.authorize("crm", "Log in");
    await asks(task);
    await step(task, "delete");
  });
  const { wire } = running;
  const { id } = await wire.send("go");
  await wire.supply(id, "crm", "first");
  await wire.until(id, "INPUT_REQUIRED");
  await wire.send("yes", { taskId: id });

  const again = await retried(running, id, "AUTH_REQUIRED");
  await wire.supply(again.id, "crm", "second");
  expect(statusText(await wire.until(again.id, "INPUT_REQUIRED"))).toContain("May I?");
});

test("an artifact that tells of a failure is no recovery, and is left behind", async () => {
  const { broken, step } = workshop("charge");
  const running = await operated((task) =>
    step(task, "charge").catch(() => task.artifact("why", "Sorry").then(() => task.fail("No"))),
  );
  const { id } = await running.wire.send("go");
  broken.clear();
  expect(JSON.stringify((await retried(running, id, "COMPLETED")).artifacts)).not.toContain(
    "Sorry",
  );
});

test("a sleep that beat a step starts again", async () => {
  let [work, limit] = [forever, 1];
  const running = await operated(async (task) => {
    const result = await Promise.race([task.step("slow", work), task.sleep("limit", limit)]);
    return result ?? task.fail("Too slow");
  });
  const { id } = await running.wire.send("go");
  [work, limit] = [() => "in time", 60_000];
  expect(artifactText(await retried(running, id, "COMPLETED"))).toBe("in time");
});
