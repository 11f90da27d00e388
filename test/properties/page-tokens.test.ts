import fc from "fast-check";
import { expect, test } from "vitest";
import { listTasks, pageToken } from "../../src/tasks/listing.ts";
import { byteChange, mutatedBytes, runs } from "./mutation.ts";

const position = fc.record({ statusAt: fc.integer({ min: 0, max: 10 ** 15 - 1 }), id: fc.uuid() });

/** Where the store is told to start from. */
async function startOf(token) {
  let start;
  const page = async (_filter, _size, after) => {
    start = after;
    return [];
  };
  await listTasks({ store: { tasks: { page, count: async () => 0 } } }, {}, { pageToken: token });
  return start;
}

test("a token leads back to the place that it was made from", async () => {
  const holds = async (place) => {
    expect(await startOf(pageToken(place))).toEqual(place);
  };
  await fc.assert(fc.asyncProperty(position, holds), runs(200));
});

test("a damaged token is refused by name, unless it is exactly that of another place", async () => {
  const holds = async (place, change, encoding) => {
    const token = mutatedBytes(Buffer.from(pageToken(place), encoding), change).toString(encoding);
    fc.pre(token !== "");
    await startOf(token).then(
      (start) => expect(pageToken(start)).toBe(token),
      (error) => expect(error).toMatchObject({ code: "INVALID_PARAMS", field: "pageToken" }),
    );
  };
  const encoding = fc.constantFrom("utf8", "base64url");
  await fc.assert(fc.asyncProperty(position, byteChange, encoding, holds), runs(300));
});
