import fc from "fast-check";
import { expect, test } from "vitest";
import { RPCS } from "./codec.ts";

test("a value is encoded as its rewritten JSON would be", () => {
  const { encode, encodeValue } = RPCS.GetTask.response;
  const rewrite = (text) => text.replaceAll("ref:", "link:");
  const odd = fc.constantFrom(
    { a: "see ref:1" },
    { "ref:1": 1 },
    JSON.parse('{"__proto__":{"a":1}}'),
    { a: undefined, b: [Number.NaN], c: new Date(0) },
    new Date(0),
    null,
    "__proto__",
  );
  const plain = fc.jsonValue().map((value) => JSON.parse(JSON.stringify(value)));
  const same = fc.property(fc.oneof(plain, odd), (data) => {
    const task = { id: "t", artifacts: [{ artifactId: "a", parts: [{ data }] }] };
    expect(encodeValue(task, rewrite)).toEqual(encode(rewrite(JSON.stringify(task))));
  });
  fc.assert(same, { seed: 1, numRuns: 300 });
});
