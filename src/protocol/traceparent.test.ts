import { expect, test } from "vitest";
import { readTraceparent } from "./traceparent.ts";

const [traceId, spanId] = ["ab".repeat(16), "cd".repeat(8)];
const ids = `${traceId}-${spanId}`;

test.each([`00-${ids}-01`, `01-${ids}-01`, `01-${ids}-01-more`])("%s is read", (header) => {
  expect(readTraceparent(header)).toEqual({ traceId, spanId, traceFlags: 1 });
});

test.each([
  undefined,
  `ff-${ids}-01`,
  `00-${ids}-01-more`,
  `01-${ids}-01more`,
  `00-${"0".repeat(32)}-${spanId}-01`,
  `00-${traceId}-${"0".repeat(16)}-01`,
])("%s is not", (header) => {
  expect(readTraceparent(header)).toBeUndefined();
});
