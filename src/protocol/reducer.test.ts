import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ANSWER_KEY, DISCARD_KEY } from "./extensions.ts";
import { TaskReducer } from "./reducer.ts";

const SEEDED = { seed: 1, numRuns: 500 };
const IDS = { taskId: "t", contextId: "c" };

const toParts = (content) => (typeof content === "string" ? [{ text: content }] : content);
const chunk = (artifactId, content, { append, lastChunk, ...fields } = {}) => ({
  artifactUpdate: {
    ...IDS,
    artifact: { artifactId, parts: toParts(content), ...fields },
    append,
    lastChunk,
  },
});
const append = (id, content, fields) => chunk(id, content, { append: true, ...fields });
const message = (role, text, messageId = text) => ({ messageId, role, parts: [{ text }] });
const status = (state, said, metadata) => ({
  statusUpdate: { ...IDS, status: { state: `TASK_STATE_${state}`, message: said }, metadata },
});
const snapshot = (update, history) => ({
  task: { id: "t", contextId: "c", status: update.statusUpdate.status, history },
});

function reduce(...events) {
  const reducer = new TaskReducer();
  const remarks = events.map((event) => reducer.apply(event));
  return { task: reducer.task(), remarks };
}

const texts = ({ task }) => task.artifacts.map(({ parts }) => parts.map((part) => part.text));

describe("artifacts", () => {
  test("E1: are merged by id, not by name", () => {
    const same = { name: "same" };
    const result = reduce(chunk("a", "1", same), chunk("b", "2", same), append("a", "x"));
    expect(texts(result)).toEqual([["1x"], ["2"]]);
  });

  test("E2: an append to an unknown one is kept, with a remark", () => {
    const result = reduce(append("a", "x"));
    expect(result).toMatchObject({
      task: { id: "t", contextId: "c" },
      remarks: ["unknown-target"],
    });
    expect(texts(result)).toEqual([["x"]]);
  });

  test("E3: one that is sent again without append is replaced in place", () => {
    const result = reduce(chunk("a", "old", { name: "n" }), chunk("b", "2"), chunk("a", "new"));
    expect(result.task.artifacts[0]).toEqual({ artifactId: "a", parts: [{ text: "new" }] });
    expect(result.remarks).toEqual([undefined, undefined, "replaced"]);
  });

  test("E3: an append merges metadata and keeps the name", () => {
    const first = chunk("a", "1", { name: "n", metadata: { p: 1 } });
    const { task } = reduce(first, append("a", "x", { name: "", metadata: { q: 2 } }));
    expect(task.artifacts).toMatchObject([{ name: "n", metadata: { p: 1, q: 2 } }]);
  });

  test("E4: a chunk after the last is applied with a remark, and none needs a last", () => {
    const sealed = chunk("a", "1", { lastChunk: true });
    const rest = [chunk("b", "2"), append("b", "y"), append("a", "x"), status("COMPLETED")];
    const result = reduce(sealed, ...rest);
    expect(texts(result)).toEqual([["1x"], ["2y"]]);
    expect(result.remarks.filter(Boolean)).toEqual(["after-last-chunk"]);
  });

  test("sealing takes the label off, and a discard drops what still has it", () => {
    const open = { metadata: { incomplete: true } };
    const seal = append("a", "", { lastChunk: true, metadata: { incomplete: false } });
    const ending = status("FAILED", undefined, { [DISCARD_KEY]: true });
    const { task } = reduce(chunk("a", "1", open), chunk("b", "2", open), seal, ending);
    expect(task.artifacts).toEqual([{ artifactId: "a", parts: [{ text: "1" }] }]);
  });

  test.each([
    ["another media type", [{ text: "x", mediaType: "text/html" }]],
    ["another filename", [{ text: "x", filename: "x.txt" }]],
    ["other metadata", [{ text: "x", metadata: { thought: true } }]],
    ["only metadata", [{ text: "", metadata: { finishReason: "stop" } }]],
    ["bytes", [{ raw: "AA==" }]],
    ["data", [{ data: "x" }]],
  ])("E5: a chunk with %s stays a part of its own", (_, parts) => {
    const { task } = reduce(chunk("a", "1"), append("a", parts), append("a", "2"));
    expect(task.artifacts[0].parts).toEqual([{ text: "1" }, ...parts, { text: "2" }]);
  });

  test("E5: text is joined across a boundary only, and by the value of its metadata", () => {
    const parts = (...each) => each.map((text) => ({ text, metadata: { p: 1 } }));
    const result = reduce(chunk("a", parts("1", "2")), append("a", parts("3", "4")));
    expect(texts(result)).toEqual([["1", "23", "4"]]);
  });
});

describe("history", () => {
  const [input, answer] = [message("ROLE_USER", "go"), message("ROLE_USER", "red")];
  const question = message("ROLE_AGENT", "Which?");
  const asking = status("INPUT_REQUIRED", question);
  const opening = snapshot(status("SUBMITTED"), [input]);
  const working = status("WORKING");

  test.each([
    ["sent once", [opening, asking]],
    ["sent twice", [opening, asking, asking]],
    ["in a snapshot's history too", [snapshot(asking, [input, question])]],
    ["repeated by a snapshot", [opening, asking, snapshot(asking, [input])]],
    ["repeated after a snapshot", [snapshot(asking, [input, question]), asking]],
  ])("F2: a question %s is the status while it is open, then history", (_, events) => {
    expect(reduce(...events).task).toMatchObject({
      status: { message: question },
      history: [input],
    });
    expect(reduce(...events, working).task.history).toEqual([input, question]);
  });

  test("F2: a question that a snapshot shows with its answer is not added again", () => {
    const history = [input, question, answer];
    expect(reduce(snapshot(asking, history), working).task.history).toEqual(history);
  });

  test("F1: a snapshot with no history erases none, not even the question that it closes", () => {
    expect(reduce(opening, asking, snapshot(working, [])).task.history).toEqual([input, question]);
  });

  test("questions that share a hard-coded id are all kept", () => {
    const questions = ["One?", "Two?"].map((text) => message("ROLE_AGENT", text, "1"));
    const events = questions.map((each) => status("INPUT_REQUIRED", each));
    expect(reduce(...events, working).task.history).toEqual(questions);
  });

  test("holds answers but not progress, and an answer is not the task's metadata", () => {
    const progress = status("WORKING", message("ROLE_AGENT", "Busy"));
    const answered = status("WORKING", undefined, { [ANSWER_KEY]: answer, generation: 4 });
    const { task } = reduce(opening, progress, asking, answered);
    expect([task.history, task.metadata]).toEqual([[input, question, answer], { generation: 4 }]);
  });
});

describe("over any log", () => {
  const part = fc.oneof(
    fc.record({ text: fc.string(), mediaType: fc.constantFrom(undefined, "text/html") }),
    fc.record({ data: fc.nat() }),
  );
  const anyChunk = fc
    .tuple(
      fc.constantFrom("a", "b"),
      fc.array(part, { minLength: 1, maxLength: 3 }),
      fc.record({
        append: fc.constantFrom(true, true, true, false),
        lastChunk: fc.boolean(),
        metadata: fc.dictionary(fc.constantFrom("p", "incomplete"), fc.boolean()),
      }),
    )
    .map((args) => chunk(...args));
  const anyStatus = fc
    .tuple(fc.constantFrom("WORKING", "INPUT_REQUIRED", "AUTH_REQUIRED"), fc.uuid(), fc.boolean())
    .map(([state, id, isAnswer]) =>
      isAnswer
        ? status("WORKING", undefined, { [ANSWER_KEY]: message("ROLE_USER", id) })
        : status(state, message("ROLE_AGENT", id)),
    );
  const logs = fc.array(fc.oneof(anyChunk, anyChunk, anyStatus), { maxLength: 30, size: "max" });

  test("a snapshot and the events after it give the same task as the whole log", () => {
    const holds = (before, after) => {
      const resumed = reduce({ task: reduce(...before).task }, ...after);
      expect(resumed.task).toEqual(reduce(...before, ...after).task);
    };
    fc.assert(fc.property(logs, logs, holds), SEEDED);
  });

  test("neither an event nor a task that was handed out is ever changed", () => {
    const holds = (before, after) => {
      const reducer = new TaskReducer();
      const seen = [before, after, { task: reduce(...before).task }];
      const copy = structuredClone(seen);
      for (const event of before) reducer.apply(event);
      const early = reducer.task();
      for (const event of [...after, seen[2], ...after]) reducer.apply(event);
      expect([seen, early]).toEqual([copy, copy[2].task]);
    };
    fc.assert(fc.property(logs, logs, holds), SEEDED);
  });

  test("an artifact holds exactly what was sent since it was last replaced", () => {
    const content = (parts) => parts.map(({ text, data }) => text ?? `<${data}>`).join("");
    const holds = (events) => {
      const expected = new Map();
      for (const { artifact, append } of events.flatMap((event) => event.artifactUpdate ?? [])) {
        const earlier = (append && expected.get(artifact.artifactId)) || "";
        expected.set(artifact.artifactId, earlier + content(artifact.parts));
      }
      const { artifacts = [] } = reduce(...events).task;
      expect(artifacts.map((each) => [each.artifactId, content(each.parts)])).toEqual([
        ...expected,
      ]);
    };
    fc.assert(fc.property(logs, holds), SEEDED);
  });
});

// Counted in memory allocated, which unlike time does not depend on the machine's load.
test.each([
  ["text", () => append("a", "some text")],
  ["data", (index) => append("a", [{ data: index }])],
  ["a new artifact", (index) => chunk(`${index}`, "x")],
  ["a question", (index) => status("INPUT_REQUIRED", message("ROLE_AGENT", `${index}`))],
])("E5: adding %s costs the same however much the task holds", (_, eventAt) => {
  const reducer = new TaskReducer();
  let index = 0;
  // The median, since a collection or the growth of a list now and then falls within a sample.
  const costAfter = (held) => {
    while (index < held) reducer.apply(eventAt(index++));
    const samples = Array.from({ length: 21 }, () => {
      const before = process.memoryUsage().heapUsed;
      reducer.apply(eventAt(index++));
      return process.memoryUsage().heapUsed - before;
    });
    return samples.sort((a, b) => a - b)[10];
  };

  const [early, late] = [costAfter(10), costAfter(20_000)];
  // One copy of what is held would be 160,000 bytes or more.
  expect(late - early).toBeLessThan(20_000);
});
