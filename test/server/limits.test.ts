import { expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { startServer } from "../support/server.ts";
import { refusal, resultOf, userMessage } from "../support/wire.ts";
import { askOnce, hang, overEachBinding, range, state } from "./scene.ts";

const MiB = 1024 * 1024;
const idle = () => {};
const stored = async (wire) => (await wire.list({ historyLength: 0 })).totalSize;

/** A send of exactly this many bytes. */
function sendOfSize(bytes) {
  const send = (text) => JSON.stringify({ message: userMessage(text), configuration });
  const configuration = { historyLength: 0 };
  return send("x".repeat(bytes - send("").length));
}

test("a body of 32 MiB is taken, and one a byte or far over is not", async () => {
  const { wire } = await startServer(idle);
  for (const bytes of [32 * MiB + 1, 64 * MiB]) {
    const response = await wire.http("POST", "/message:send", sendOfSize(bytes));
    const error = await refusal(resultOf(response));
    expect(error).toMatchObject({ status: 413, reason: "TOO_LARGE" });
    expect(error.message).toContain("32 MiB (limits.requestBytes)");
  }
  expect(await stored(wire)).toBe(0);

  const { task } = await resultOf(await wire.http("POST", "/message:send", sendOfSize(32 * MiB)));
  expect(state(task)).toBe("COMPLETED");
});

test.each(["", "/message:send"])(
  'a body for "%s" that does not state its length is held to the limit too',
  async (path) => {
    const { wire } = await startServer(idle, { limits: { requestBytes: 1000 } });
    const chunks = Array(200).fill(" ".repeat(10_000));
    const error = await refusal(resultOf(await wire.raw("POST", path, chunks)));
    expect(error).toMatchObject({ status: 413, reason: "TOO_LARGE" });
    expect(await stored(wire)).toBe(0);
  },
);

test("JSON may nest 100 deep, and no deeper", async () => {
  const { wire } = await startServer(idle);
  const send = async (depth) => {
    // The body, the message, its parts and the part are four levels.
    const data = "[".repeat(depth - 4) + "]".repeat(depth - 4);
    const body = JSON.stringify({ message: userMessage([{ data: "DATA" }]) });
    return resultOf(await wire.http("POST", "/message:send", body.replace('"DATA"', data)));
  };

  for (const depth of [101, 1_000_000]) {
    expect((await refusal(send(depth))).message).toContain("depth limit of 100");
  }
  expect(await stored(wire)).toBe(0);
  expect(state((await send(100)).task)).toBe("COMPLETED");
});

overEachBinding((start) => {
  test("a message may have 1,000 parts, and no more", async () => {
    const { wire } = await start(idle);
    const send = (count) => wire.send(Array(count).fill({ text: "x" }));
    for (const count of [1001, 200_000]) {
      const error = await refusal(send(count));
      expect(error).toMatchObject({ reason: "INVALID_PARAMS", field: "message.parts" });
      expect(error.message).toContain("limit of 1000 parts");
    }
    expect(await stored(wire)).toBe(0);
    expect((await send(1000)).history[0].parts).toHaveLength(1000);
  });

  test("a message or an answer that would not fit in an event is refused", async () => {
    const { wire } = await start(askOnce, { limits: { eventBytes: 2000 } });
    const task = await wire.send("x".repeat(1500));
    for (const fields of [{}, { taskId: task.id }]) {
      const error = await refusal(wire.send("x".repeat(100_000), fields));
      expect(error).toMatchObject({ reason: "TOO_LARGE", status: 413 });
      expect(error.message).toContain("limits.eventBytes");
    }
    expect((await wire.list()).tasks).toEqual([task]);
  });

  test("the reason for a cancel has a limit", async () => {
    const { wire } = await start(hang);
    const { id } = await wire.start();
    const error = await refusal(wire.cancel(id, { reason: "x".repeat(100_000) }));
    expect(error).toMatchObject({ reason: "INVALID_PARAMS", field: "metadata.reason" });
    expect(state(await wire.cancel(id, { reason: "x".repeat(4096) }))).toBe("CANCELED");
  });

  test.each([
    ["eventBytes", (task, text) => task.artifact("out", text)],
    ["stepResultBytes", (task, text) => task.step("make", () => text).then(idle)],
  ])("output past limits.%s fails its task, and the log names the limit", async (name, make) => {
    const run = (task) => make(task, "x".repeat(Number(task.input.text)));
    const { wire, logs } = await start(run, { limits: { [name]: 10_000 } });
    expect(state(await wire.send("9700"))).toBe("COMPLETED");

    const task = await wire.send("1000000");
    expect([state(task), task.artifacts]).toEqual(["FAILED", undefined]);
    expect(JSON.stringify(logs)).toContain(`10000 bytes (limits.${name})`);
  });

  test("tasks past the running limit wait, and those past the backlog get 429", async () => {
    const held = gate();
    const limits = { runningTasks: 2, backlog: 3 };
    const { wire } = await start((task) => task.step("hold", held.pass), { limits });
    const accepted = [];
    for (const _ of range(1, 5)) accepted.push(await wire.start());
    const waiting = await wire.list({ status: "TASK_STATE_SUBMITTED" });
    expect(waiting.totalSize).toBe(3);

    for (const error of await Promise.all(range(1, 30).map(() => refusal(wire.sendStream())))) {
      expect(error).toMatchObject({ reason: "OVERLOADED", status: 429 });
      expect(error.headers.get("retry-after")).toBe("1");
      expect(error.message).toContain("limits.backlog");
    }
    const [{ id, history }] = waiting.tasks;
    expect((await wire.start("go", { messageId: history[0].messageId })).id).toBe(id);
    expect(await stored(wire)).toBe(5);

    held.open();
    for (const task of accepted) await wire.until(task.id, "COMPLETED");
    await expect.poll(() => wire.send("go").then(state, idle)).toBe("COMPLETED");
  });

  test("a burst is let in only as far as the limits go", async () => {
    const { wire } = await start(hang, { limits: { runningTasks: 3, backlog: 4 } });
    const outcomes = await Promise.allSettled(range(1, 50).map(() => wire.start()));
    const accepted = outcomes.filter(({ status }) => status === "fulfilled").length;
    expect(accepted).toBeGreaterThanOrEqual(4);
    expect(accepted).toBeLessThanOrEqual(7);
    expect(await stored(wire)).toBe(accepted);
  });
});
