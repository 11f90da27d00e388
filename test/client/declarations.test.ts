import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

test.each(["agent", "calls"])("the declarations of %s.ts leave out what is internal", (name) => {
  const path = new URL(`../../dist/client/${name}.d.ts`, import.meta.url);
  expect(readFileSync(path, "utf8")).not.toContain("@internal");
});
