import { expect, test } from "vitest";
import { typedJson } from "../../dashboard/forms/schema.ts";

test("typed JSON with a number that would be rounded is refused, and one in quotes is kept", () => {
  expect(() => typedJson('{"id": 9007199254740993}', "Data")).toThrow("would be rounded");
  expect(typedJson('["9007199254740993", 1.5]', "Data")).toEqual(["9007199254740993", 1.5]);
});
