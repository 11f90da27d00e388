import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, nestsDeeperThan, parseJson } from "./json.ts";

const SEEDED = { seed: 1, numRuns: 500 };
const awkwardText = fc.string({ unit: fc.constantFrom(...'"\\[]{}a') });
const json = fc
  .jsonValue({ stringUnit: fc.constantFrom(...'"\\[]{}a\0é') })
  .map((value) => JSON.parse(JSON.stringify(value)));

const isNested = (value) => typeof value === "object" && value !== null;
const depthOf = (value) =>
  isNested(value) ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;

function reversingKeys(value) {
  if (!isNested(value)) return value;
  if (Array.isArray(value)) return value.map(reversingKeys);
  const entries = Object.entries(value).map(([key, member]) => [key, reversingKeys(member)]);
  return Object.fromEntries(entries.reverse());
}

test("depth is measured exactly, whatever brackets and escapes the strings hold", () => {
  const holds = (value, text) => {
    const wrapped = [text, value];
    const [source, depth] = [JSON.stringify(wrapped), depthOf(wrapped)];
    expect(parseJson(source, depth)).toEqual(wrapped);
    expect(nestsDeeperThan(source, depth - 1)).toBe(true);
  };
  fc.assert(fc.property(json, awkwardText, holds), SEEDED);
});

test("text that nests too deeply is refused before it is parsed", () => {
  expect(() => parseJson("[".repeat(1_000_000), 100)).toThrow("depth limit of 100");
});

test.each(["", "{", '"open', '"\\', "]]]", '{"token": hunter2}'])(
  "%j is a parse error that does not quote it",
  (text) => {
    const message = expect.stringMatching(/^Invalid JSON payload( at position \d+)?$/);
    expect(() => parseJson(text, 100)).toThrow(
      expect.objectContaining({ code: "PARSE_ERROR", message }),
    );
  },
);

test("canonical JSON keeps the value, and forgets the order of its keys", () => {
  const holds = (value) => {
    expect(JSON.parse(canonicalJson(value))).toEqual(value);
    expect(canonicalJson(reversingKeys(value))).toBe(canonicalJson(value));
  };
  fc.assert(fc.property(json, holds), SEEDED);
});

test("canonical JSON treats undefined as JSON does, so places in a list are kept", () => {
  expect(canonicalJson([undefined, { b: null, a: undefined }])).toBe('[null,{"b":null}]');
});

test("canonical JSON writes text and numbers as JSON does", () => {
  const scalar = fc.oneof(fc.string({ unit: "binary" }), awkwardText, fc.double());
  const holds = (value) => canonicalJson(value) === JSON.stringify(value);
  fc.assert(fc.property(scalar, holds), { ...SEEDED, examples: [["\ud800"], ["\n"], [-0]] });
});
