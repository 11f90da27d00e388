/** Cuts a document's prose into passages short enough to quote. */

import { stripVTControlCharacters } from "node:util";

export type Format = "markdown" | "plain";

export interface Passage {
  text: string;
  /** Where it starts, counting from 1. */
  line: number;
  /** The nearest heading above it, or nothing. */
  heading: string;
}

/** Up to 500 characters that end with a sentence, or else with a word, or else anywhere. */
const QUOTABLE: RegExp = /\S.{0,498}(?:[.!?](?=\s)|$)|\S.{0,498}(?=\s)|\S.{0,499}/gsu;

const FRONT_MATTER: RegExp = /^--- *\n\w[\w-]*:.*?\n--- *(?=\n|$)/s;
const FENCE: RegExp = /^(?:`{3,}(?!.*`)|~{3,})/;
const HEADING: RegExp = /^#{1,6}\s+/;
const UNDERLINE: RegExp = /^(?:=+|-+)$/;
const LIST_ITEM_OR_ROW: RegExp = /^(?:[-*+]\s|\d{1,3}[.)]\s|\|)/;
const ONLY_TAGS: RegExp = /^(?:<[^<>]*>\s*)+$/;
const CODE_LINK_OR_BOLD: RegExp = /`([^`]+)`|!?\[([^[\]]*)\]\([^()\n]*\)|\*\*([^*]+)\*\*/g;

export function toPassages(content: string, format: Format): Passage[] {
  const text = stripVTControlCharacters(content).replace(/\r\n?/g, "\n");
  const blocks = format === "markdown" ? markdownBlocks(text) : paragraphs(text);
  return blocks.flatMap((block) => [...cut(block)]);
}

function paragraphs(text: string): Passage[] {
  const blocks: Passage[] = [];
  let open: Passage | undefined;

  for (const [index, line] of text.split("\n").entries()) {
    if (!line.trim()) open = undefined;
    else if (open) open.text += `\n${line}`;
    else blocks.push((open = { text: line, line: index + 1, heading: "" }));
  }
  return blocks;
}

/** Paragraphs, list items and table rows, without their markup. Code and front matter are left out. */
function markdownBlocks(text: string): Passage[] {
  const blocks: Passage[] = [];
  let open: Passage | undefined;
  let heading = "";
  let fence: string | undefined;

  const body = text.replace(FRONT_MATTER, (matter) => matter.replace(/.+/g, ""));
  for (const [index, indented] of body.split("\n").entries()) {
    const line = indented.replace(/^[\s>]+/, "").trimEnd();
    const previous = open;
    open = undefined;

    if (fence) {
      if (line.startsWith(fence)) fence = undefined;
    } else if (FENCE.test(line)) {
      fence = FENCE.exec(line)?.[0];
    } else if (HEADING.test(line)) {
      heading = title(line.replace(HEADING, ""));
    } else if (previous && UNDERLINE.test(line)) {
      heading = title(previous.text);
      blocks.pop();
    } else if (previous && line && !LIST_ITEM_OR_ROW.test(line)) {
      open = previous;
      open.text += `\n${line}`;
    } else if (line) {
      open = { text: line.replace(LIST_ITEM_OR_ROW, ""), line: index + 1, heading };
      blocks.push(open);
    }
  }
  return blocks
    .filter((block) => !ONLY_TAGS.test(block.text))
    .map((block) => ({ ...block, text: unmark(block.text) }));
}

function title(markdown: string): string {
  return unmark(markdown).slice(0, 200).replace(/\s#+$/, "");
}

function unmark(markdown: string): string {
  return markdown.replace(
    CODE_LINK_OR_BOLD,
    (_, code, label, bold) => code ?? unmark(label ?? bold),
  );
}

function* cut({ text, line, heading }: Passage): Generator<Passage> {
  let counted = 0;
  for (const { 0: piece, index } of text.matchAll(QUOTABLE)) {
    line += text.slice(counted, index).split("\n").length - 1;
    counted = index;
    yield { text: piece.replace(/\s+/g, " ").trim(), line, heading };
  }
}
