import { ProtocolError } from "longhaul";
import { expect, test, vi } from "vitest";
import { gate } from "../support/gate.ts";
import { artifactText, refusal, userMessage } from "../support/wire.ts";
import { as, askOnce, authenticate, echo, overEachBinding, range } from "./scene.ts";

const greet = ({ text }, { caller }) => (text === "hi" ? `Hello, ${caller.id}` : undefined);

overEachBinding((start) => {
  test("a reply is a bare Message, blocking or streamed, and makes no task", async () => {
    const wire = as((await start({ run: echo, reply: greet }, { authenticate })).wire, "ops");
    const message = {
      messageId: expect.any(String),
      contextId: expect.any(String),
      role: "ROLE_AGENT",
      parts: [{ text: "Hello, ops" }],
    };
    expect(await wire.rpc("SendMessage", { message: userMessage("hi") })).toEqual({ message });

    const stream = await wire.sendStream("hi");
    expect(await stream.all()).toEqual([{ message }]);
    expect(stream.ids).toEqual([undefined]);
    expect((await wire.list()).totalSize).toBe(0);
  });

  test("no reply starts a task, and an answer to that task is not offered to reply", async () => {
    const { wire } = await start({ run: askOnce, reply: greet });
    const { id: taskId } = await wire.send("work");
    expect(artifactText(await wire.send("hi", { taskId }))).toBe("hi");
  });

  test("a reply is made once, however often and whenever its message is sent", async () => {
    const reply = vi.fn(async () => "once");
    const { wire, restart } = await start({ run: echo, reply });
    const send = { message: userMessage("hi") };
    const replies = await Promise.all(range(1, 5).map(() => wire.rpc("SendMessage", send)));
    replies.push(await (await restart()).wire.rpc("SendMessage", send));

    expect(replies).toEqual(Array(6).fill(replies[0]));
    expect(reply).toHaveBeenCalledOnce();
  });

  test("a reply is part of the conversation", async () => {
    const run = async (task) =>
      (await task.conversation("so far")).map(({ text }) => text).join("|");
    const { wire } = await start({ run, reply: greet });
    const { contextId } = await wire.send("hi");
    expect(artifactText(await wire.send("recall", { contextId }))).toMatch(/^hi\|Hello, anonymous/);
  });

  test("what reply throws is logged without its properties, and kept from the caller", async () => {
    const request = { headers: { authorization: "Bearer hunter2" } };
    const thrown = { request, code: "ECONNRESET", statusCode: 400 };
    const reply = () => Promise.reject(Object.assign(new Error("upstream said no"), thrown));
    const { wire, logs } = await start({ run: echo, reply });

    expect(await refusal(wire.send("hi"))).toMatchObject({
      reason: "INTERNAL",
      message: "Internal error",
    });
    expect(JSON.stringify(logs)).toContain("upstream said no");
    expect(JSON.stringify(logs)).not.toContain("hunter2");
    expect((await wire.list()).totalSize).toBe(0);
  });

  test("reply refuses a message by throwing a ProtocolError", async () => {
    const reply = () => Promise.reject(new ProtocolError("INVALID_PARAMS", "Attach a file"));
    const { wire } = await start({ run: echo, reply });
    expect(await refusal(wire.send("hi"))).toMatchObject({
      reason: "INVALID_PARAMS",
      message: "Attach a file",
    });
  });

  test("a caller who hangs up aborts the reply, and that is not logged as a failure", async () => {
    const [thinking, aborted] = [gate(), gate()];
    const reply = async (_, { signal }) => {
      signal.addEventListener("abort", thinking.open);
      await thinking.pass();
      aborted.pass();
      signal.throwIfAborted();
    };
    const { wire, logs } = await start({ run: echo, reply });
    const hangUp = new AbortController();
    const send = wire.rpc("SendMessage", { message: userMessage("hi") }, { signal: hangUp.signal });
    await thinking.reached;
    hangUp.abort();
    await Promise.all([refusal(send), aborted.reached]);

    expect((await wire.list()).totalSize).toBe(0);
    expect(logs).toEqual([]);
  });
});
