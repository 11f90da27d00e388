import type { Part } from "../../src/protocol/types.ts";

export type Format = "markdown" | "json" | "code" | "plain" | "image" | "audio" | "video" | "file";

/** SVG is absent from the images because it can hold script. It is shown as code, like HTML. */
const BY_TYPE: readonly [RegExp, Format][] = [
  [/^text\/(x-)?markdown$/, "markdown"],
  [/[/+]json$/, "json"],
  [/^text\/plain$/, "plain"],
  [/^text\/|[/+](xml|yaml|toml|sql|javascript)$/, "code"],
  [/^image\/(png|jpeg|gif|webp|avif|bmp)$/, "image"],
  [/^audio\/[\w.-]+$/, "audio"],
  [/^video\/[\w.-]+$/, "video"],
];

const BY_NAME: readonly [RegExp, Format][] = [
  [/\.(md|markdown)$/i, "markdown"],
  [/\.json$/i, "json"],
  [/\.(txt|log)$/i, "plain"],
  [/\.([cm]?[jt]sx?|py|go|rs|java|rb|sh|sql|css|html?|svg|xml|ya?ml|toml|csv|diff)$/i, "code"],
];

export function mediaTypeOf({ mediaType = "" }: Part): string {
  return mediaType.replace(/;.*/s, "").trim().toLowerCase();
}

/** `name` is the artifact's. Text of no stated type is Markdown, which is what models write. */
export function formatOf(part: Part, name: string): Format {
  const format =
    BY_TYPE.find(([pattern]) => pattern.test(mediaTypeOf(part)))?.[1] ??
    BY_NAME.find(([pattern]) => pattern.test(part.filename ?? name))?.[1];
  return format ?? (part.text !== undefined && !part.mediaType ? "markdown" : "file");
}

export function isMedia(format: Format): boolean {
  return format === "image" || format === "audio" || format === "video";
}

export function bytesOf(base64: string): Uint8Array<ArrayBuffer> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}
