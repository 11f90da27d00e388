import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../../test/support/temp.ts";
import { readEnvFile } from "./env-file.ts";

function read(text) {
  const path = join(tempDir(), ".env");
  writeFileSync(path, text);
  return readEnvFile(path);
}

test.each([
  "A=1\n  \nB=2\n",
  "A=1\r\n\t\r\nB=2\r\n",
  "A=1\n  # a note\nB=2",
  "A=1\rB=2",
  "A=1\na stray line\nB=2",
  "  A=1\n\texport B=2",
  "A=1\nB=2\n# B=3",
  "A=1\nB=3\n \nB=2",
])("no variable is lost from %j", async (text) => {
  expect(await read(text)).toEqual({ A: "1", B: "2" });
});

test("a value of several lines keeps its indents", async () => {
  expect(await read('A="one\n  two"')).toEqual({ A: "one\n  two" });
});
