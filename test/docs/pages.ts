/** The manual's pages, taken apart. */

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const FENCE_OR_HEADING = /^ *```(?<language>.*)\n(?<code>(?:.*\n)*?) *```$|^#+ (?<heading>.+)/gm;
const LINK = /\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: *(\S+)/gm;

export const PAGES = [".", "docs", "examples"].flatMap((folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith(".md"))
    .map((name) => readPage(join(folder, name))),
);

/** As GitHub makes it. */
function anchorOf(heading) {
  return heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, "")
    .replaceAll(" ", "-");
}

function readPage(path) {
  const text = readFileSync(join(ROOT, path), "utf8");
  const [anchors, blocks] = [[], []];
  for (const { groups } of text.matchAll(FENCE_OR_HEADING)) {
    const { heading, language, code } = groups;
    if (heading) anchors.push(anchorOf(heading));
    else blocks.push({ section: `${path}#${anchors.at(-1)}`, language, code });
  }
  const links = [...text.matchAll(LINK)].map(([, inline, defined]) => inline ?? defined);
  return { path, anchors, blocks, links };
}

/** The blocks of one language, each named by its section. A section's second is "SECTION 2". */
export function blocksOf(language) {
  const blocks = PAGES.flatMap((page) => page.blocks).filter((each) => each.language === language);
  return blocks.map(({ section, code }, index) => {
    const earlier = blocks.slice(0, index).filter((each) => each.section === section).length;
    return { name: earlier > 0 ? `${section} ${earlier + 1}` : section, section, code };
  });
}

/** In one pass, so that no port or id that is put in is itself taken for a placeholder. */
export function fillIn(code, replace) {
  const olds = Object.keys(replace);
  for (const old of olds) expect(code).toContain(old);
  if (olds.length === 0) return code;

  const anyOld = olds.map((old) => old.replace(/\W/g, "\\$&")).join("|");
  return code.replace(new RegExp(anyOld, "g"), (old) => replace[old]);
}
