import type { ClientReadableStream, StatusObject } from "@grpc/grpc-js";

/** Past this, no more is read until what has come is taken. */
const MAX_HELD_BYTES: number = 1024 * 1024;

/** The messages that answer one call, as many at a time as have arrived. */
export class Replies {
  /** How the call ended, once every message before that has been taken. */
  status: StatusObject | undefined;
  readonly #stream: ClientReadableStream<Buffer>;
  #held: Buffer[] = [];
  #heldBytes: number = 0;
  #hasNews: boolean = false;
  #ending: StatusObject | undefined;
  #isDrained: boolean = false;
  #wake: (() => void) | undefined;
  #putOffRead: (() => void) | undefined;

  constructor(stream: ClientReadableStream<Buffer>) {
    // A stream that was only paused would read 16 messages more, however large they were.
    const read = stream._read.bind(stream, 1);
    stream._read = () => {
      if (this.#heldBytes > MAX_HELD_BYTES) this.#putOffRead = read;
      else read();
    };
    this.#stream = stream
      .on("metadata", () => this.#notify())
      .on("data", (message: Buffer) => {
        this.#held.push(message);
        this.#heldBytes += message.length + 5;
        this.#notify();
      })
      // The status says the same.
      .on("error", () => {})
      .on("status", (ending: StatusObject) => {
        this.#ending = ending;
      })
      .on("end", () => {
        this.#isDrained = true;
        this.#notify();
      });
  }

  /** Empty for a sign of life, and undefined at the end. */
  async next(): Promise<Buffer[] | undefined> {
    if (!this.#hasNews && !this.#isDrained) await new Promise<void>((wake) => (this.#wake = wake));
    const batch = this.#held;
    this.#held = [];
    this.#heldBytes = 0;
    this.#hasNews = false;
    this.#putOffRead?.();
    this.#putOffRead = undefined;
    if (batch.length > 0 || !this.#isDrained) return batch;

    this.status = this.#ending;
    return undefined;
  }

  /** The link has been shown to work in some other way. */
  heartbeat(): void {
    this.#notify();
  }

  cancel(): void {
    if (!this.#ending) this.#stream.cancel();
  }

  #notify(): void {
    this.#hasNews = true;
    // The library hands messages over one to a tick, so the rest of a packet is waited for.
    if (this.#wake) setImmediate(this.#wake);
    this.#wake = undefined;
  }
}
