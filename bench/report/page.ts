/** A Markdown page whose figures, between two marks, are written by a run. */

import { existsSync, readFileSync, writeFileSync } from "node:fs";

const START: string = "<!-- figures: written by npm run bench -->";
const END: string = "<!-- end of figures -->";

/** Throws if the file is there and has no marks, so call it before the run too. */
export function readPage(file: string): { before: string; after: string } {
  if (!existsSync(file)) return { before: "", after: "\n" };
  const text = readFileSync(file, "utf8");
  const [start, end] = [text.indexOf(START), text.indexOf(END)];
  if (start < 0 || end < start) {
    throw new Error(`${file} has no place for figures. Add the lines ${START} and ${END}`);
  }
  return { before: text.slice(0, start), after: text.slice(end + END.length) };
}

export function writePage(file: string, figures: string): void {
  const { before, after } = readPage(file);
  writeFileSync(file, `${before}${START}\n\n${figures}\n${END}${after}`);
}
