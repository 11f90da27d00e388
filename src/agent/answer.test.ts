import { expect, test } from "vitest";
import { readings } from "./answer.ts";

test("typed JSON is read as JSON only within the limits of a request", () => {
  const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
  expect(readings({ text: nested(100) })).toHaveLength(2);
  expect(readings({ text: nested(101) })).toEqual([nested(101)]);
});
