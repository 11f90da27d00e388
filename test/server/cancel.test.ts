import { expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { refusal, stateOf, statusText } from "../support/wire.ts";
import { as, askOnce, authenticate, echo, hang, overEachBinding, range, state } from "./scene.ts";

async function endings(wire, id) {
  const events = await (await wire.replay(id)).all();
  expect(events).toHaveLength((await wire.get(id)).metadata.generation);
  return events.map(stateOf).filter((each) => each === "COMPLETED" || each === "CANCELED");
}

overEachBinding((start) => {
  test("D1: a cancel after completion is refused, and changes nothing", async () => {
    const { wire } = await start(echo);
    const task = await wire.send("hello");
    expect(await refusal(wire.cancel(task.id))).toMatchObject({
      reason: "TASK_NOT_CANCELABLE",
      taskId: task.id,
    });
    expect(await wire.get(task.id)).toEqual(task);
  });

  test("D1: of a cancel and a completion together, the one that is reported is the one stored", async () => {
    const gates = range(0, 19).map(gate);
    const { wire } = await start((task) => task.step("hold", gates[task.input.text].pass));

    for (const [index, held] of gates.entries()) {
      const { id } = await wire.start(`${index}`);
      const outcome = wire.cancel(id).then(state, (error) => error.reason);
      // Each round lets the cancel get a little further before the task is let go.
      for (const _ of range(1, index)) await new Promise(setImmediate);
      held.open();
      const stored = { CANCELED: "CANCELED", TASK_NOT_CANCELABLE: "COMPLETED" }[await outcome];
      expect(await endings(wire, id)).toEqual([stored]);
    }
  });

  test("D2, D3: a handler that ignores a cancel is signalled, and nothing it writes counts", async () => {
    const [held, finished] = [gate(), gate()];
    let signal = AbortSignal.abort();
    const { wire, restart } = await start(async (task) => {
      await task.step("write", async (step) => {
        signal = step.signal;
        const out = step.artifact("out");
        await held.pass();
        for (const write of [() => step.progress("still here"), () => out.append("late")]) {
          (async () => write())().catch(() => {});
        }
        finished.pass();
      });
      return "completed";
    });
    const { id } = await wire.start();
    await held.reached;
    const cancelled = await wire.cancel(id);
    await expect.poll(() => signal.aborted).toBe(true);
    held.open();
    await finished.reached;

    expect(state(cancelled)).toBe("CANCELED");
    expect(await (await restart()).wire.get(id)).toEqual(cancelled);
  });

  test.each([
    ["INPUT_REQUIRED", askOnce],
    ["AUTH_REQUIRED", (task) => task.authorize("crm", "Sign in")],
    ["WORKING", (task) => task.sleep("nap", "1h")],
    ["SUBMITTED", { run: hang, concurrency: 1 }],
  ])("D3: a task with no handler running, in %s, is cancelled", async (waiting, agent) => {
    const { wire } = await start(agent);
    await wire.start("ahead");
    const { id } = await wire.start();
    await wire.until(id, waiting);

    expect(state(await wire.cancel(id))).toBe("CANCELED");
    expect(await endings(wire, id)).toEqual(["CANCELED"]);
    expect((await refusal(wire.send("yes", { taskId: id }))).reason).toBe("UNSUPPORTED_OPERATION");
  });

  test("D4: of many cancels, at once or later, one wins and the rest cause no event", async () => {
    const { wire } = await start(hang);
    const { id } = await wire.start();
    const cancel = () => wire.cancel(id).then(state, (error) => error.reason);

    const outcomes = [...(await Promise.all(range(1, 5).map(cancel))), await cancel()];
    expect(outcomes.sort()).toEqual(["CANCELED", ...Array(5).fill("TASK_NOT_CANCELABLE")]);
    expect(await endings(wire, id)).toEqual(["CANCELED"]);
  });

  test("a cancel records who and why, and releases a blocking send", async () => {
    const wire = as((await start(hang, { authenticate })).wire, "ops");
    const blocking = wire.send("go");
    await expect.poll(async () => (await wire.list()).totalSize).toBe(1);
    const task = await wire.cancel((await wire.list()).tasks[0].id, { reason: "too slow" });

    expect(statusText(task)).toBe("Cancelled by ops: too slow");
    expect(task.metadata).toMatchObject({ cancelledBy: "ops", cancelReason: "too slow" });
    expect(await blocking).toEqual(task);
  });
});
