import { expect, test, vi } from "vitest";
import { artifactText, fold, refusal, statusText, userMessage } from "../support/wire.ts";
import { as, askTwice, authenticate, echo, overEachBinding, range, said } from "./scene.ts";

const { messageId: UUID } = userMessage("");
const HOUR = 3_600_000;

overEachBinding((start) => {
  test("H1: a message sent again, at once, as a stream or after a restart, is one task", async () => {
    const run = vi.fn(echo);
    const { wire, restart } = await start(run);
    const tasks = await Promise.all(range(1, 10).map(() => wire.send("go", { messageId: UUID })));
    tasks.push(fold(await (await wire.sendStream("go", { messageId: UUID })).all()));
    const restarted = (await restart()).wire;
    tasks.push(await restarted.send("go", { messageId: UUID }));

    expect(tasks).toEqual(Array(12).fill(await restarted.get(tasks[0].id)));
    expect(run).toHaveBeenCalledOnce();
    expect((await restarted.list()).totalSize).toBe(1);
  });

  test("H1: spelling and the order of keys do not make a new message", async () => {
    const { wire } = await start(echo);
    const { id } = await wire.send([{ data: { a: 1, b: 2 }, mediaType: "x/y" }], {
      messageId: UUID,
    });
    const parts = [{ media_type: "x/y", data: { b: 2, a: 1 }, text: null }];
    const message = { parts, role: "user", message_id: UUID, context_id: "" };
    expect((await wire.rpc("SendMessage", { message })).task.id).toBe(id);
  });

  test("H2: two callers with one messageId get a task each", async () => {
    const { wire } = await start((task) => task.caller.id, { authenticate });
    const send = (user) => as(wire, user).send("go", { messageId: "1" });
    const [first, second] = [await send("first"), await send("second")];

    expect([artifactText(first), artifactText(second)]).toEqual(["first", "second"]);
    expect(second.contextId).not.toBe(first.contextId);
    expect(await send("first")).toEqual(first);
  });

  test.each([
    ["parts", { message: { parts: [{ text: "other" }] } }],
    ["contextId", { message: { contextId: "other" } }],
    ["message metadata", { message: { metadata: { a: 1 } } }],
    ["request metadata", { metadata: { a: 1 } }],
  ])("H3: the same messageId with other %s is a new message", async (_, change) => {
    const { wire } = await start(echo);
    const message = userMessage("go");
    const first = await wire.rpc("SendMessage", { message });
    const other = { ...change, message: { ...message, ...change.message } };
    const { task } = await wire.rpc("SendMessage", other);

    expect(task.id).not.toBe(first.task.id);
    expect(artifactText(task)).toBe(other.message.parts[0].text);
  });

  test.each([
    ["an anonymous caller's id is not a UUID", {}, "1"],
    ["the agent turns deduplication off", { deduplicate: false }, UUID],
  ])("a repeat is a new task when %s", async (_, fields, messageId) => {
    const { wire } = await start({ run: echo, ...fields });
    await wire.send("go", { messageId });
    await wire.send("go", { messageId });
    expect((await wire.list()).totalSize).toBe(2);
  });

  test("a repeated answer never answers a second question", async () => {
    const { wire } = await start(askTwice);
    const { id: taskId } = await wire.send("go");
    const answer = () => wire.send("yes", { taskId, messageId: UUID });
    await Promise.all(range(1, 5).map(answer));

    const task = await answer();
    expect([statusText(task), said(task)]).toEqual(["Second?", ["go", "First?", "yes"]]);
  });

  test("a repeated answer with a hard-coded id is refused once another question is open", async () => {
    const { wire } = await start(askTwice);
    const { id: taskId } = await wire.send("go", { messageId: "1" });
    await wire.send("yes", { taskId, messageId: "1" });

    const error = await refusal(wire.send("yes", { taskId, messageId: "1" }));
    expect(error).toMatchObject({ reason: "INVALID_PARAMS", field: "message.messageId" });
    expect(error.message).toContain("use a new messageId");
    const done = await wire.send("no", { taskId, messageId: "1" });
    expect(said(done)).toEqual(["go", "First?", "yes", "Second?", "no"]);
    expect(await wire.send("no", { taskId, messageId: "1" })).toEqual(done);
  });

  test("a send is remembered for 24 hours, or while its task is live", async ({
    onTestFinished,
  }) => {
    const patient = (task) => task.ask("wait", "?", { timeout: "7d" });
    const { wire } = await start((task) => (task.input.text === "live" ? patient(task) : "done"));
    const ids = async () => [
      (await wire.send("live", { messageId: UUID })).id,
      (await wire.send("over", { messageId: UUID })).id,
    ];
    const [live, over] = await ids();

    const now = Date.now;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + 23 * HOUR);
    onTestFinished(() => clock.mockRestore());
    expect(await ids()).toEqual([live, over]);
    clock.mockImplementation(() => now() + 25 * HOUR);
    expect(await ids()).toEqual([live, expect.not.stringContaining(over)]);
  });
});
