import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { PAGES, ROOT } from "./pages.ts";

const pageAt = (path) => PAGES.find((page) => page.path === path);

function leadsSomewhere(from, link) {
  const [file, anchor] = link.split("#");
  const path = file ? join(dirname(from), file) : from;
  return anchor ? Boolean(pageAt(path)?.anchors.includes(anchor)) : existsSync(join(ROOT, path));
}

test("every relative link leads to a file, and to a heading if it names one", () => {
  const links = PAGES.flatMap(({ path, links }) =>
    links.filter((link) => !URL.canParse(link)).map((link) => [path, link]),
  );

  expect(links).toContainEqual(["README.md", "docs/agents.md#the-replay-rules"]);
  expect(links.filter(([path, link]) => !leadsSomewhere(path, link))).toEqual([]);
  expect(leadsSomewhere("README.md", "docs/agents.md#no-such-heading")).toBe(false);
  expect(leadsSomewhere("README.md", "agents.md")).toBe(false);
});

test("the README links to every page", () => {
  const linked = ["README.md", ...pageAt("README.md").links];

  expect(PAGES.map(({ path }) => path).filter((path) => !linked.includes(path))).toEqual([]);
});
