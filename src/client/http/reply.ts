import { explain } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import { invalidResponse, tooLarge } from "../errors.ts";
import type { Connection } from "./connection.ts";

/** Room for a message at a Longhaul server's limit of 100, inside a task inside an envelope. */
const MAX_JSON_DEPTH: number = 128;

/** A body that arrives more slowly than this runs out of time, however steadily it drips. */
const SLOWEST_BYTES_PER_MS: number = 16;

/** An HTTP response whose body has not been read. Read it to its end, or close it. */
export class Reply {
  readonly url: URL;
  /** The credentials that the request carried. */
  readonly secrets: readonly string[];
  readonly status: number;
  readonly headers: Headers;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  readonly #connection: Connection;
  #hasEnded: boolean = false;

  constructor(url: URL, response: Response, connection: Connection, secrets: readonly string[]) {
    this.secrets = secrets;
    this.url = response.redirected ? new URL(response.url) : url;
    this.status = response.status;
    this.headers = response.headers;
    this.#reader = response.body?.getReader();
    this.#connection = connection;
  }

  get isOk(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  /** The next bytes; undefined at the end. */
  async read(timeout: number): Promise<Uint8Array | undefined> {
    const next = this.#reader && (await this.#connection.wait(this.#reader.read(), timeout));
    this.#hasEnded = !next?.value;
    return next?.value;
  }

  /** The whole body. `option` names the setting that the limit comes from. */
  async *chunks(timeout: number, limit: number, option?: string): AsyncGenerator<Uint8Array> {
    try {
      for (let size = 0, allowed = timeout; ; ) {
        const start = performance.now();
        const bytes = await this.read(allowed);
        if (!bytes) return;

        if ((size += bytes.length) > limit) throw tooLarge("The response", limit, option);
        const earned = bytes.length / SLOWEST_BYTES_PER_MS - (performance.now() - start);
        allowed = Math.min(timeout, allowed + earned);
        yield bytes;
      }
    } finally {
      this.close();
    }
  }

  async text(timeout: number, limit: number, option?: string): Promise<string> {
    const decoder = new TextDecoder();
    let text = "";
    for await (const bytes of this.chunks(timeout, limit, option)) {
      text += decoder.decode(bytes, { stream: true });
    }
    return text + decoder.decode();
  }

  close(): void {
    if (!this.#hasEnded) this.#connection.close();
  }
}

export function parseBody(text: string): unknown {
  try {
    return parseJson(text, MAX_JSON_DEPTH);
  } catch (error) {
    throw invalidResponse(/^\s*</.test(text) ? "it is a web page" : explain(error));
  }
}

/** For a body that may well not be JSON, such as a proxy's error page. */
export function parseIfJson(text: string): unknown {
  try {
    return parseBody(text);
  } catch {
    return undefined;
  }
}
