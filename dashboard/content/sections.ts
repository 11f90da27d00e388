/** Long text is drawn in sections, so that a new chunk redraws only the last one. */

const SECTION_LENGTH: number = 3000;
const FENCE: RegExp = /^\s*(`{3,}|~{3,})(.*)/;

/** Cuts only between top-level blocks, where each side reads the same without the other. */
export function markdownSections(text: string): string[] {
  const sections: string[] = [];
  let start = 0;
  let offset = 0;
  let fence: string | undefined;
  let followsBlank = false;

  for (const line of text.split("\n")) {
    if (!fence && followsBlank && offset - start >= SECTION_LENGTH && /^\S/.test(line)) {
      sections.push(text.slice(start, offset));
      start = offset;
    }
    const [, mark, rest = ""] = FENCE.exec(line) ?? [];
    if (!fence) fence = rest.includes("`") ? undefined : mark;
    else if (mark?.startsWith(fence) && rest.trim() === "") fence = undefined;

    followsBlank = line.trim() === "";
    offset += line.length + 1;
  }
  return [...sections, text.slice(start)];
}

/** Cuts after a line, or else a word, or else anywhere but inside a character. */
export function plainSections(text: string): string[] {
  const sections: string[] = [];
  let start = 0;
  while (text.length - start > SECTION_LENGTH) {
    const window = text.slice(start, start + SECTION_LENGTH);
    const length =
      window.lastIndexOf("\n") + 1 ||
      window.lastIndexOf(" ") + 1 ||
      window.length - (window.isWellFormed() ? 0 : 1);
    sections.push(window.slice(0, length));
    start += length;
  }
  return [...sections, text.slice(start)];
}
