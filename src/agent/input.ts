import { buffer } from "node:stream/consumers";
import { LonghaulError } from "../protocol/errors.ts";
import { FILE_KEY, type FileInfo } from "../protocol/extensions.ts";
import { textOf } from "../protocol/message.ts";
import type { Message, Metadata, Part } from "../protocol/types.ts";
import type { Files } from "../tasks/files/files.ts";
import type { Patience } from "../tasks/patience.ts";

/** A message, taken apart. */
export interface Input<Data = unknown> {
  /** The text parts, one to a line. */
  text: string;
  /** The value of the first data part. */
  data: Data;
  files: InputFile[];
  metadata: Metadata;
  message: Message;
}

/** One message of a conversation. */
export interface Turn extends Input {
  role: "user" | "agent";
}

/** Reads the files that this server keeps. */
export interface FileReader {
  /** A fresh link in place of a stored file's reference or link; any other URL as it is. */
  link(url: string): string;
  /** Undefined if the URL is not a link to a file of ours. */
  open(url: string): AsyncIterable<Uint8Array> | undefined;
}

export function fileReader({ links, blobs }: Files, patience?: Patience): FileReader {
  async function* read(blobId: string): AsyncGenerator<Uint8Array> {
    yield* blobs.read(await blobs.find(blobId, patience), patience);
  }

  return {
    link(url) {
      const link = links.read(url);
      return links.present(link ? links.reference(link.blobId) : url);
    },
    open(url) {
      const link = links.read(url);
      return link && read(link.blobId);
    },
  };
}

/** A file part. Read it through its methods, or pass it on as it is, as the content of an artifact. */
export class InputFile implements Part {
  declare readonly filename?: string;
  declare readonly mediaType?: string;
  declare readonly metadata?: Metadata;
  /** The content in base64, if it was sent in the message and is small. */
  declare readonly raw?: string;
  /** The caller's URL, which Longhaul never fetches; or, for a large file, a fresh link to this server. */
  declare readonly url?: string;
  readonly #reader: FileReader;

  constructor(part: Part, reader: FileReader) {
    Object.assign(this, part);
    this.#reader = reader;
    // A link expires, and a file may be held by a long run, or in a step's result for days.
    const { url } = part;
    if (url && reader.open(url))
      Object.defineProperty(this, "url", { get: () => reader.link(url) });
  }

  /** In bytes. Undefined for a caller's URL, whose content cannot be read here. */
  get size(): number | undefined {
    if (this.url === undefined) return Buffer.byteLength(this.raw ?? "", "base64");
    return this.#reader.open(this.url) && (this.metadata?.[FILE_KEY] as FileInfo | undefined)?.size;
  }

  /** The content a piece at a time, for a file too large to hold. */
  async *stream(): AsyncGenerator<Uint8Array> {
    const bytes =
      this.url === undefined
        ? [Buffer.from(this.raw ?? "", "base64")]
        : this.#reader.open(this.url);
    if (bytes) return yield* bytes;
    throw new LonghaulError("FILE_BY_URL", `${this.filename ?? "The file"} was sent as a URL`, {
      hint: "If you trust file.url, fetch it in a step",
    });
  }

  readBytes(): Promise<Uint8Array> {
    return buffer(this.stream());
  }

  /** The content as UTF-8. Throws if it is not. */
  async readText(): Promise<string> {
    return new TextDecoder("utf-8", { fatal: true }).decode(await this.readBytes());
  }
}

/** `beside` is the metadata of the request that carried the message. */
export function toInput(message: Message, reader: FileReader, beside?: Metadata): Input {
  const parts = message.parts.map((part) =>
    part.url ? { ...part, url: reader.link(part.url) } : part,
  );
  const files = parts.filter((part) => part.raw !== undefined || part.url !== undefined);
  return {
    text: textOf(parts),
    data: parts.find((part) => part.data !== undefined)?.data,
    files: files.map((part) => new InputFile(part, reader)),
    metadata: { ...beside, ...message.metadata },
    message: { ...message, parts },
  };
}

export function toTurn(message: Message, reader: FileReader): Turn {
  return { ...toInput(message, reader), role: message.role === "ROLE_USER" ? "user" : "agent" };
}
