import { LonghaulError } from "../protocol/errors.ts";
import { textOf } from "../protocol/message.ts";
import type { Message, Metadata, Part } from "../protocol/types.ts";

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

/** A file part. It can be passed on as it is, as the content of an artifact. */
export class InputFile implements Part {
  declare readonly filename?: string;
  declare readonly mediaType?: string;
  declare readonly metadata?: Metadata;
  /** The content in base64, if it was sent in the message. */
  declare readonly raw?: string;
  /** Where the content is, if it was sent by reference. Longhaul never fetches a caller's URL. */
  declare readonly url?: string;

  constructor(part: Part) {
    Object.assign(this, part);
  }

  async readBytes(): Promise<Uint8Array> {
    if (this.raw !== undefined) return Buffer.from(this.raw, "base64");
    throw new LonghaulError("FILE_BY_URL", `${this.filename ?? "The file"} was sent as a URL`, {
      hint: "If you trust file.url, fetch it in a step",
    });
  }

  /** The content as UTF-8. Throws if it is not. */
  async readText(): Promise<string> {
    return new TextDecoder("utf-8", { fatal: true }).decode(await this.readBytes());
  }
}

/** `beside` is the metadata of the request that carried the message. */
export function toInput(message: Message, beside?: Metadata): Input {
  const { parts } = message;
  const files = parts.filter((part) => part.raw !== undefined || part.url !== undefined);
  return {
    text: textOf(parts),
    data: parts.find((part) => part.data !== undefined)?.data,
    files: files.map((part) => new InputFile(part)),
    metadata: { ...beside, ...message.metadata },
    message,
  };
}

export function toTurn(message: Message): Turn {
  return { ...toInput(message), role: message.role === "ROLE_USER" ? "user" : "agent" };
}
