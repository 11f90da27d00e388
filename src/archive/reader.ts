import { constants } from "node:buffer";
import type { Readable } from "node:stream";
import type { z } from "zod";
import { LonghaulError } from "../protocol/errors.ts";
import { Checksum, type Entry, entrySchema, type Header, headerSchema, VERSION } from "./format.ts";

const HEADER_START: RegExp = /^\{"longhaul":"export","version":(\d+),/;
/** So that a foreign file with no line breaks is not read whole. */
const MAX_HEADER_LENGTH: number = 64 * 1024;
/** Just short of the longest string that there can be. */
const MAX_LINE_LENGTH: number = constants.MAX_STRING_LENGTH - 1024 * 1024;
const COPY_AGAIN: string = "Copy the file again, unedited, or make a new export";

/** Reads an export a line at a time, and gives out nothing that has not passed its checksum. */
export class ExportReader {
  /** The number of the line that was read last. */
  line: number = 1;
  /** Its length. */
  length: number = 0;
  readonly #name: string;
  readonly #lines: AsyncGenerator<string>;
  readonly #checksum: Checksum = new Checksum();
  #maxLength: number = MAX_HEADER_LENGTH;

  constructor(input: Readable, name: string) {
    this.#name = name;
    this.#lines = this.#split(input);
  }

  async header(): Promise<Header> {
    const text = await this.#next();
    if (text === undefined) throw this.fault("the file is empty", COPY_AGAIN);

    const version = HEADER_START.exec(text)?.[1];
    if (version === undefined) throw this.#foreign(text);
    if (Number(version) > VERSION) {
      throw this.fault("this export is from a newer Longhaul", "Upgrade Longhaul");
    }
    this.#maxLength = MAX_LINE_LENGTH;
    return this.#parse(text, headerSchema);
  }

  /** The last is the trailer, and by then the file is known to end there. */
  async entry(): Promise<Entry> {
    const text = await this.#next();
    if (text === undefined) throw this.fault("the file is cut short here", COPY_AGAIN);

    const entry = this.#parse(text, entrySchema);
    const { line } = this;
    if ("counts" in entry && (await this.#next()) !== undefined) {
      throw this.fault("there is more after the end of the export", "Import one export at a time");
    }
    this.line = line;
    return entry;
  }

  fault(
    problem: string,
    hint?: string,
    [first, last]: readonly number[] = [this.line, this.line],
  ): LonghaulError {
    const place = first === last ? `line ${first}` : `lines ${first} to ${last}`;
    const message = `Cannot import ${this.#name}, ${place}: ${problem}`;
    return new LonghaulError("INVALID_EXPORT", message, { hint });
  }

  #parse<T>(text: string, schema: z.ZodType<T>): T {
    if (!this.#checksum.accepts(text)) {
      const problem = text.endsWith('"}')
        ? "the line is damaged or edited, or one before it is missing"
        : "the line is cut short or damaged";
      throw this.fault(problem, COPY_AGAIN);
    }
    try {
      return schema.parse(JSON.parse(text));
    } catch {
      throw this.fault("the line is not one that an export has", COPY_AGAIN);
    }
  }

  /** The text is not repeated: it could be anything, such as a key. */
  #foreign(text: string): LonghaulError {
    const hint = text.startsWith("SQLite format 3")
      ? "It is a database, such as a backup: serve or export it with --store sqlite:PATH"
      : "Give the file as `longhaul export` wrote it: uncompressed, and in UTF-8";
    return this.fault("this is not the start of a Longhaul export", hint);
  }

  /** Trimming takes off a byte order mark and a carriage return too. */
  async #next(): Promise<string | undefined> {
    for (;;) {
      const { value, done } = await this.#lines.next();
      if (done) return undefined;
      this.length = value.length;
      const text = value.trim();
      if (text) return text;
    }
  }

  /** Not `readline`, which reads up to 1,024 lines ahead, however long they are. */
  async *#split(input: Readable): AsyncGenerator<string> {
    let text = "";
    try {
      for await (const chunk of input.setEncoding("utf8")) {
        const [first = "", ...rest] = (chunk as string).split("\n");
        text += first;
        for (const next of rest) {
          yield text;
          this.line++;
          text = next;
        }
        // What there is of the line is then refused as any damaged one is.
        if (text.length > this.#maxLength) break;
      }
    } catch (error) {
      const message = `Cannot read ${this.#name}: ${(error as Error).message}`;
      throw new LonghaulError("CANNOT_READ", message, { cause: error });
    }
    yield text;
  }
}
