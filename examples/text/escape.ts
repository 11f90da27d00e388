/** Many renderers link an address even when it is escaped, but none looks inside a code span. */
const ADDRESS: RegExp = /((?:https?:\/\/|www\.|[\w.+-]+@)[^\s`<>]*[\w/])/i;
const MARKUP: RegExp = /[\\`*_~[\]<>&|#$]|^[-+=]|(?<=^\d+)[.)]/g;

/** One line of Markdown that shows `text` as it is: no HTML, link, image or heading comes of it. */
export function asText(text: string): string {
  return text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .split(ADDRESS)
    .map((piece, position) => (position % 2 ? `\`${piece}\`` : piece.replace(MARKUP, "\\$&")))
    .join("");
}

/** Undoes `asText`. */
export function fromText(markdown: string): string {
  return markdown.replace(/\\(\W|_)|`/g, "$1");
}
