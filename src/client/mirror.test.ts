import fc from "fast-check";
import { expect, test } from "vitest";
import { TaskReducer } from "../protocol/reducer.ts";
import { Mirror } from "./mirror.ts";

const newMirror = () => new Mirror({ replays: false, maxTaskBytes: 1e6 });
const holding = (artifacts) => ({
  task: { id: "t", contextId: "c", status: { state: "TASK_STATE_WORKING" }, artifacts },
});

/** Each character or other part on its own, so that it does not matter how text was split. */
const atoms = (parts) =>
  parts.flatMap((part) => (part.text === undefined ? JSON.stringify(part) : [...part.text]));

const parts = fc.array(
  fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({ text: fc.string({ unit: fc.constantFrom("a", "b"), maxLength: 3 }) }),
    },
    { weight: 1, arbitrary: fc.record({ data: fc.nat(1) }) },
  ),
  { maxLength: 5 },
);

test("a snapshot gives an append exactly when it carries on from the last, and else a replacement", () => {
  fc.assert(
    fc.property(parts, parts, fc.boolean(), (before, other, isLonger) => {
      const joined = new TaskReducer();
      for (const part of [...before, ...other]) {
        joined.apply({
          artifactUpdate: { artifact: { artifactId: "a", parts: [part] }, append: true },
        });
      }
      const now = isLonger ? (joined.task().artifacts?.[0].parts ?? []) : other;

      const mirror = newMirror();
      const reader = new TaskReducer();
      const remarks = [before, now]
        .flatMap((each) => mirror.take(holding([{ artifactId: "a", parts: each }])))
        .map((event) => reader.apply(event));

      expect(atoms(reader.task().artifacts[0].parts)).toEqual(atoms(now));
      const carriesOn = atoms(before).every((atom, index) => atom === atoms(now)[index]);
      expect(remarks.includes("replaced")).toBe(!carriesOn);
    }),
    { numRuns: 3000, seed: 1 },
  );
});

test("a file whose URL was signed afresh is the same file, at its newest URL", () => {
  const file = (query) =>
    holding([{ artifactId: "a", parts: [{ url: `https://agent.test/f?${query}` }] }]);
  const mirror = newMirror();
  mirror.take(file("expires=1&signature=a"));
  expect(mirror.take(file("expires=2&signature=b"))).toEqual([]);
  expect(mirror.task().artifacts[0].parts[0].url).toContain("expires=2");

  mirror.take(file("id=1"));
  expect(mirror.take(file("id=2"))).toHaveLength(1);
});
