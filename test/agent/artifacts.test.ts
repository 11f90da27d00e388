import { describe, expect, test } from "vitest";
import { forever, gate } from "../support/gate.ts";
import { startServer } from "../support/server.ts";
import { artifactText, fold } from "../support/wire.ts";

const updates = (events) => events.flatMap((event) => event.artifactUpdate ?? []);

describe("a streamed artifact", () => {
  test("is labelled incomplete until its step ends, then sealed as one part", async () => {
    const half = gate();
    const { wire } = await startServer((task) =>
      task.step("write", async (step) => {
        const report = step.artifact("report", { mediaType: "text/markdown", metadata: { v: 1 } });
        await report.append("a");
        await half.pass();
        await report.append("b");
      }),
    );
    const stream = await wire.sendStream();
    const { artifactUpdate } = await stream.until((event) => event.artifactUpdate);
    expect((await wire.get(artifactUpdate.taskId)).artifacts[0].metadata).toEqual({
      v: 1,
      incomplete: true,
    });

    half.open();
    const events = await stream.all();
    expect(updates(events).map(({ append, lastChunk }) => [append, lastChunk])).toEqual([
      [false, undefined],
      [true, undefined],
      [true, true],
    ]);
    expect(fold(events).artifacts).toEqual([
      {
        artifactId: "report",
        name: "report",
        metadata: { v: 1 },
        parts: [{ text: "ab", mediaType: "text/markdown" }],
      },
    ]);
  });

  test("is begun again by a retry, and the try that timed out can add nothing", async () => {
    const late = gate();
    const { wire } = await startServer((task) =>
      task.step(
        "write",
        async (step) => {
          const out = step.artifact("out");
          await out.append(`try ${step.attempt}`);
          if (step.attempt === 1) await late.pass().then(() => out.append(" (ghost)"));
          else late.open();
          await new Promise(setImmediate);
        },
        { timeout: "300ms", retry: { delay: 1 } },
      ),
    );
    expect(artifactText(await wire.send("go"), "out")).toBe("try 2");
  });

  test("that was never sealed stays labelled, even in a completed task", async () => {
    const { wire } = await startServer({
      partialArtifacts: "discard",
      run: (task) =>
        task
          .step("write", (step) =>
            step.artifact("out").append("half").then(Promise.reject.bind(Promise)),
          )
          .catch(() => {}),
    });
    const task = await wire.send("go");
    expect(task.status.state).toBe("TASK_STATE_COMPLETED");
    expect(task.artifacts).toMatchObject([
      { parts: [{ text: "half" }], metadata: { incomplete: true } },
    ]);
  });

  describe.each([
    ["keep", ["whole", "partial"]],
    ["discard", ["whole"]],
  ])("with partialArtifacts: %s", (partialArtifacts, kept) => {
    test.each(["fails", "is cancelled"])("of a task that %s", async (ending) => {
      const { wire } = await startServer({
        partialArtifacts,
        async run(task) {
          await task.artifact("whole", "w");
          await task.step("write", async (step) => {
            await step.artifact("partial").append("p");
            await (ending === "fails" ? task.fail("broke") : forever());
          });
        },
      });
      const stream = await wire.sendStream();
      const { artifactUpdate } = await stream.until(
        (e) => e.artifactUpdate?.artifact.name === "partial",
      );
      if (ending !== "fails") await wire.cancel(artifactUpdate.taskId);

      const streamed = fold(await stream.all());
      expect(streamed.artifacts.map(({ name }) => name)).toEqual(kept);
      expect(streamed.artifacts[1]?.metadata.incomplete).toBe(kept[1] && true);
      expect(await wire.get(streamed.id)).toEqual(streamed);
    });
  });

  test("pushes back on a writer that never yields, and unwinds it on a cancel", async () => {
    const unwound = gate();
    const { wire } = await startServer((task) =>
      task.step("flood", async (step) => {
        const out = step.artifact("out");
        try {
          for (;;) await out.append("x");
        } finally {
          unwound.pass();
        }
      }),
    );
    const { id } = await wire.start();
    expect((await wire.cancel(id)).status.state).toBe("TASK_STATE_CANCELED");
    await unwound.reached;
  });

  test("cannot be added to once it is sealed", async () => {
    const { wire } = await startServer(async (task) => {
      let out = {};
      await task.step("write", (step) => (out = step.artifact("out")).append("all"));
      return out.append(" more").catch((error) => error.code);
    });
    const task = await wire.send("go");
    expect([artifactText(task, "out"), artifactText(task)]).toEqual(["all", "ARTIFACT_SEALED"]);
  });
});

describe("artifact names", () => {
  const streamed = (task, step, name) => task.step(step, (each) => each.artifact(name).append("x"));

  test.each([
    ["two steps", (task) => streamed(task, "a", "out"), (task) => streamed(task, "b", "out")],
    [
      "a step and task.artifact",
      (task) => streamed(task, "a", "out"),
      (task) => task.artifact("out", "y"),
    ],
    ["task.artifact and run's result", (task) => task.artifact("result", "x"), () => "y"],
  ])("are unique between %s, across a replay", async (_, first, second) => {
    const { wire, logs } = await startServer(async (task) => {
      await first(task);
      await task.ask("pause", "?");
      return second(task);
    });
    const task = await wire.send("yes", { taskId: (await wire.send("go")).id });
    expect(task.artifacts.map(({ parts }) => parts)).toEqual([[{ text: "x" }]]);
    expect(logs.find((line) => line.error).error.message).toContain(
      "already has an artifact named",
    );
  });

  test("may be the same as a step's name", async () => {
    const { wire } = await startServer(async (task) =>
      task.artifact("report", await task.step("report", () => "r")),
    );
    expect(artifactText(await wire.send("go"), "report")).toBe("r");
  });
});

test("an event past the limit is refused by name, and none of it is stored", async () => {
  const { wire } = await startServer(
    (task) => task.artifact("big", "x".repeat(2000)).catch((e) => e.message),
    {
      limits: { eventBytes: 1000 },
    },
  );
  const task = await wire.send("go");
  expect(task.artifacts).toHaveLength(1);
  expect(artifactText(task)).toContain("1000 bytes (limits.eventBytes)");
});

test("a character that is cut between two chunks is sent whole", async () => {
  const text = "a🚚🚚b\ud83d";
  const { wire } = await startServer((task) =>
    task.step("write", async (step) => {
      for (const unit of text.split("")) await step.artifact("result").append(unit);
    }),
  );

  const events = await (await wire.sendStream("go")).all();
  const chunks = events.flatMap((event) => event.artifactUpdate?.artifact.parts[0].text || []);
  expect(chunks).toEqual(["a", "🚚", "🚚", "b", "\ud83d"]);
});
