import { expect, test } from "vitest";
import { printable } from "./printable.ts";

test("colours and links are taken out whole", () => {
  const link = "\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\";
  expect(printable(`\x1b[1;31mred\x1b[0m ${link}\n`)).toBe("red link\n");
});

test("an escape that never ends loses its ESC, and does not hang", () => {
  const rest = ";#".repeat(200_000);
  expect(printable(`\x1b${rest}`) === rest).toBe(true);
});
