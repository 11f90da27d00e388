import { expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { artifactText, fold, refusal, stateOf } from "../support/wire.ts";
import { isChunk, overEachBinding, range, state, writer } from "./scene.ts";

const updates = (events) => events.flatMap((event) => event.artifactUpdate ?? []);

overEachBinding((start) => {
  test("E1, E2, E4: artifacts grow by id, begin without append and are sealed one by one", async () => {
    const { wire } = await start(async (task) => {
      await task.step("two at once", async (step) => {
        const [a, b] = [step.artifact("a"), step.artifact("b")];
        await a.append("1");
        await b.append("2");
        await a.append("x");
      });
      await task.artifact("c", "3");
    });
    const events = await (await wire.sendStream()).all();

    const flags = updates(events).map((each) => [
      each.artifact.artifactId,
      Boolean(each.append),
      Boolean(each.lastChunk),
    ]);
    expect(flags).toEqual([
      ["a", false, false],
      ["b", false, false],
      ["a", true, false],
      ["a", true, true],
      ["b", true, true],
      ["c", false, true],
    ]);
    expect((await wire.get(events[0].task.id)).artifacts).toEqual([
      { artifactId: "a", name: "a", parts: [{ text: "1x" }] },
      { artifactId: "b", name: "b", parts: [{ text: "2" }] },
      { artifactId: "c", name: "c", parts: [{ text: "3" }] },
    ]);
  });

  test("E3: a step that is tried again replaces its artifact in place", async () => {
    const { wire } = await start((task) =>
      task.step(
        "write",
        async (step) => {
          await step.artifact("out", { metadata: { p: 1 } }).append(`try ${step.attempt}`);
          if (step.attempt === 1) throw new Error("once");
        },
        { retry: { delay: 1 } },
      ),
    );
    const task = fold(await (await wire.sendStream()).all());
    expect(task.artifacts).toEqual([
      { artifactId: "out", name: "out", metadata: { p: 1 }, parts: [{ text: "try 2" }] },
    ]);
    expect(await wire.get(task.id)).toEqual(task);
  });

  test("E4: a chunk after the last one is not published", async () => {
    const { wire } = await start(async (task) => {
      let out: unknown;
      await task.step("write", (step) => (out = step.artifact("out")).append("sealed"));
      await task.step("late", () => out.append(" and more")).catch(() => {});
    });
    const events = await (await wire.sendStream()).all();
    expect(updates(events).at(-1).lastChunk).toBe(true);
    expect(artifactText(await wire.get(events[0].task.id), "out")).toBe("sealed");
  });

  test("E5: twice the chunks are twice the bytes, and one part in the end", async () => {
    const { wire } = await start((task) => writer(...task.input.text)(task));
    const sizes = [];
    for (const count of [2000, 4000]) {
      const text = range(1, count).reduce((digits, number) => digits + (number % 10), "");
      const events = await (await wire.sendStream(text)).all();
      sizes.push(JSON.stringify(events).length);
      expect((await wire.get(events[0].task.id)).artifacts[0].parts).toEqual([{ text }]);
    }
    expect(sizes[1] / sizes[0]).toBeCloseTo(2, 1);
  });

  test("every kind of part makes the round trip untouched", async () => {
    const parts = [
      { text: "", metadata: { my_key: { inner_key: null } } },
      { raw: "AP8=", filename: "a.bin", mediaType: "application/octet-stream" },
      { url: "https://example.com/a.pdf", mediaType: "application/pdf" },
      { data: JSON.parse('{"task_id":1,"kind":"x","__proto__":{"a":[]}}') },
      { data: null },
      { data: [false, 0] },
    ];
    const { wire } = await start((task) => task.input.message.parts);
    const task = await wire.get((await wire.send(parts)).id);
    const spelt = (each) => each.map((part) => JSON.stringify(Object.entries(part).sort()));
    expect(spelt(task.history[0].parts)).toEqual(spelt(parts));
    expect(spelt(task.artifacts[0].parts)).toEqual(spelt(parts));
  });

  async function cancelHalfWay(partialArtifacts) {
    const run = async (task) => {
      await task.artifact("whole", "done");
      await writer("half", gate())(task);
    };
    const { wire } = await start({ run, partialArtifacts });
    const stream = await wire.sendStream();
    const { taskId } = (await stream.until(isChunk("half"))).artifactUpdate;
    const task = await wire.cancel(taskId);

    expect(state(task)).toBe("CANCELED");
    expect(fold(await stream.all())).toEqual(task);
    expect((await wire.list({ includeArtifacts: true })).tasks).toEqual([task]);
    return { wire, task };
  }

  test("a cancelled task keeps its partial artifact, labelled incomplete", async () => {
    const { wire, task } = await cancelHalfWay(undefined);
    expect(task.artifacts.map(({ name, metadata }) => [name, metadata])).toEqual([
      ["whole", undefined],
      ["out", { incomplete: true }],
    ]);
    expect(stateOf((await (await wire.replay(task.id)).all()).at(-1))).toBe("CANCELED");
  });

  test("a discarded partial artifact is withheld from every way of reading the task", async () => {
    const { wire, task } = await cancelHalfWay("discard");
    expect(task.artifacts.map(({ name }) => name)).toEqual(["whole"]);
    expect((await refusal(wire.replay(task.id))).reason).toBe("UNSUPPORTED_OPERATION");
  });
});
