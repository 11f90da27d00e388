import fc from "fast-check";
import { expect, test } from "vitest";
import { TaskReducer } from "../protocol/reducer.ts";
import { Fold } from "./fold.ts";

/** Mostly the first value, so that runs form. */
const mostly = (usual, ...others) =>
  fc.oneof(
    { weight: 12, arbitrary: fc.constant(usual) },
    { weight: 1, arbitrary: fc.constantFrom(...others) },
  );

const part = fc.record({
  text: fc.constantFrom("a", "b", "c", ""),
  mediaType: mostly(undefined, "text/plain"),
  filename: mostly(undefined, "f"),
  metadata: mostly(undefined, { p: 1 }),
});
const artifactUpdate = fc.record({
  append: mostly(true, false),
  lastChunk: mostly(undefined, true),
  metadata: fc.option(fc.record({ generation: fc.nat() }), { nil: undefined, freq: 12 }),
  artifact: fc.record({
    artifactId: mostly("a", "b"),
    name: mostly(undefined, "n"),
    description: mostly(undefined, "d"),
    metadata: mostly(undefined, { incomplete: true }),
    parts: fc.oneof(
      { weight: 12, arbitrary: fc.tuple(part) },
      { weight: 1, arbitrary: fc.array(part, { maxLength: 2 }) },
    ),
  }),
});

test("joining runs changes neither the task nor any remark, whenever the task is read", () => {
  const steps = fc.array(fc.tuple(artifactUpdate, mostly(false, true)), {
    minLength: 20,
    maxLength: 40,
  });
  fc.assert(
    fc.property(steps, (all) => {
      const [fold, reducer] = [new Fold(), new TaskReducer()];
      for (const [update, isRead] of all) {
        const event = { artifactUpdate: { taskId: "t", contextId: "c", ...update } };
        expect(fold.apply(event)).toBe(reducer.apply(event));
        if (isRead) expect(fold.task()).toEqual(reducer.task());
      }
      expect(fold.task()).toEqual(reducer.task());
    }),
    { numRuns: 500, seed: 1 },
  );
});
