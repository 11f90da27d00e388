/** Where documents come from, and why one may be of no use. */

import { extname } from "node:path";
import { type InputFile, LonghaulError } from "longhaul";
import { type Format, type Passage, toPassages } from "./passages.ts";

export interface Source {
  name: string;
  read(): Promise<Passage[]>;
}

type TextFile = Pick<InputFile, "filename" | "mediaType" | "size" | "readText">;

/** The code of an error whose message follows the file's name, and is meant for the caller. */
export const UNREADABLE: string = "UNREADABLE";

const MAX_MEGABYTES: number = 2;

export function fileSource(file: TextFile, position: number): Source {
  return {
    name: file.filename?.trim().slice(0, 200) || `attachment ${position + 1}`,
    async read() {
      const size = file.size ?? refuse("is a link, and I fetch nothing: send its content");
      const format = formatOf(file);
      if (size > MAX_MEGABYTES * 1e6) refuse(`is over ${MAX_MEGABYTES} MB: split it`);

      const text = await file.readText().catch(() => refuse("is not UTF-8 text: save it as UTF-8"));
      if (text.includes("\0")) refuse("has NUL bytes, which text does not: save it as UTF-8 text");
      return toPassages(text, format);
    },
  };
}

export function refuse(reason: string): never {
  throw new LonghaulError(UNREADABLE, reason);
}

/** Either sign will do: many clients call every file application/octet-stream. */
function formatOf({ filename = "", mediaType = "" }: TextFile): Format {
  const extension = extname(filename.trim());
  if (/^\.(md|markdown)$/i.test(extension) || /^text\/markdown/i.test(mediaType)) return "markdown";
  if (/^\.te?xt$/i.test(extension) || /^text\/plain/i.test(mediaType)) return "plain";
  if (!extension && /^(application\/octet-stream)?$/i.test(mediaType)) return "plain";
  return refuse("is not Markdown or plain text: convert it to .md or .txt");
}
