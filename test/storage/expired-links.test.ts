import { expect, test } from "vitest";
import { movableClock, startServer } from "../support/server.ts";

const passingOn = {
  "a result": (_, url) => [{ url }],
  "a child's message": async (task, url) =>
    (await task.delegate("hop", { to: "reader", message: [{ url }] })).text,
};

test.each(Object.entries(passingOn))(
  "an expired link that an agent puts in %s is renewed only for the caller whose file it is",
  async (_, passOn) => {
    const clock = movableClock();
    const run = (task) =>
      task.input.text === "make" ? Buffer.from("private") : passOn(task, task.input.text);
    const reader = { name: "reader", run: (task) => task.input.files[0].readText() };
    const { wire } = await startServer([run, reader], {
      authenticate: ({ headers }) => ({ id: headers.who }),
      files: { inlineBytes: 0 },
      clock,
    });
    const stateFor = async (who, url) => (await wire.with({ who }).send(url)).status.state;
    const [{ url }] = (await wire.with({ who: "ann" }).send("make")).artifacts[0].parts;
    expect(await stateFor("bob", url)).toBe("TASK_STATE_COMPLETED");

    clock.advance(2 * 60 * 60_000);
    expect(await stateFor("ann", url)).toBe("TASK_STATE_COMPLETED");
    expect(await stateFor("bob", url)).toBe("TASK_STATE_FAILED");
  },
);
