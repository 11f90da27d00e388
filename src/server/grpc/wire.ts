import { constants, type ServerHttp2Stream } from "node:http2";
import type { Readable } from "node:stream";
import { Metadata, type ServerInterceptingCallInterface, status } from "@grpc/grpc-js";
import { encodeStatus, STATUS_TRAILER } from "../../client/grpc/status.ts";
import { ERROR_MAPPINGS, explain, ProtocolError } from "../../protocol/errors.ts";
import { REQUEST_TIMEOUT_MS } from "../../tasks/limits.ts";
import { SMALL_BODY_BYTES } from "../auth/occupancy.ts";
import { COMPRESSIONS, type Meter } from "./inflate.ts";

/** Clients refuse trailers over 8 KiB, and the message is in them up to three times. */
const MAX_MESSAGE_BYTES: number = 800;

/** A write's progress cannot be seen, so a reader is given `silenceMs` for each of these. */
const BYTES_PER_SILENCE: number = 1024 * 1024;

/** What the library keeps to itself. Its interface has no way to watch, drop or meter a stream. */
interface Internals {
  stream: ServerHttp2Stream;
  deadlineTimer?: NodeJS.Timeout;
  decompressMessage(framed: Buffer, encoding: string): Buffer | Promise<Buffer>;
}

export type Headers = Record<string, string | undefined>;

/** One gRPC call as bytes in and bytes out, with its waits as promises. */
export class Wire {
  readonly headers: Promise<Headers>;
  /** Sent before the first message. */
  readonly replyHeaders: Metadata = new Metadata();
  isClosed: boolean = false;
  /** Known once the request has been read, which is given as it came. */
  isCompressed: boolean = false;
  readonly #call: ServerInterceptingCallInterface;
  readonly #stream: ServerHttp2Stream;
  readonly #silenceMs: number;
  readonly #onClose: (() => void)[] = [];
  readonly #onDelivered: (() => void)[] = [];
  /** Ends the one wait that is under way. */
  #wake: (message?: Buffer) => void = nothing;

  constructor(call: ServerInterceptingCallInterface, silenceMs: number) {
    const internals = call as unknown as Internals;
    const { stream, deadlineTimer, decompressMessage } = internals;
    this.#call = call;
    this.#stream = stream;
    this.#silenceMs = silenceMs;
    // The library holds a deadline in 32 bits, so one that is 25 days away has already passed.
    // A caller keeps its own deadline, and cancels the call then.
    clearTimeout(deadlineTimer);
    // The library would inflate every message at once, and none of that would be counted.
    internals.decompressMessage = (framed, encoding) => {
      this.isCompressed = COMPRESSIONS.includes(encoding);
      return decompressMessage.call(call, framed, this.isCompressed ? "identity" : encoding);
    };
    this.headers = new Promise((resolve) =>
      call.start({
        onReceiveMetadata: (metadata) => resolve(headersOf(metadata, call.getHost())),
        onReceiveMessage: (message) => this.#wake(message),
        onReceiveHalfClose: () => this.#wake(),
        // The library calls this however the call ends.
        onCancel: () => this.#close(),
      }),
    );
  }

  /** `meter` counts the rest of a request that turns out large, and fails if there is no room. */
  async readRequest(meter: Meter): Promise<Buffer> {
    const giveUpAt = performance.now() + REQUEST_TIMEOUT_MS;
    let refusal: Error | undefined;
    const stop = (error: Error): void => {
      refusal = error;
      this.#wake();
    };
    const timer = setTimeout(() => stop(unfinished()), this.#silenceMs);
    let received = 0;
    let metered: Readable | undefined;
    const arrived = ({ length }: Buffer): void => {
      if (performance.now() < giveUpAt) timer.refresh();
      else stop(unfinished());
      received += length;
      if (received > SMALL_BODY_BYTES) metered ??= meter(this.#stream).on("error", stop).resume();
    };

    this.#stream.on("data", arrived);
    const request = await this.#read();
    const another = request && !refusal && (await this.#read());
    this.#stream.off("data", arrived);
    metered?.destroy();
    clearTimeout(timer);

    if (refusal) throw refusal;
    if (request && !another && !this.isClosed) return request;
    throw new ProtocolError("INVALID_REQUEST", "A call must carry exactly one request message");
  }

  /** Of the connection's other end. */
  get address(): string | undefined {
    return this.#stream.session?.socket.remoteAddress;
  }

  sendHeaders(): void {
    this.#call.sendMetadata(this.replyHeaders);
  }

  /** Resolves once flow control has let all of them out, or the caller has gone. */
  async write(messages: readonly Buffer[]): Promise<void> {
    if (messages.length === 0) return;
    let unsent = messages.length;
    const sent = (): void => void (--unsent === 0 && this.#wake());
    const timer = this.#hangUpUnlessRead(messages);
    await this.#wait(() => this.#send(messages, sent));
    clearTimeout(timer);
  }

  /** The last messages go with the status: waiting for them first would cost another packet. */
  succeed(last: readonly Buffer[] = []): void {
    if (this.isClosed) return;
    const timer = this.#hangUpUnlessRead(last);
    this.onClose(() => clearTimeout(timer));
    // Trailers are asked for once flow control has let every message out.
    this.#stream.once("wantTrailers", () => {
      for (const callback of this.#onDelivered) callback();
    });
    this.#send(last, nothing);
    this.#call.sendStatus({ code: status.OK, details: "OK" });
  }

  /** With no reason attached, since it refuses nothing: the request may well have been acted on. */
  cutShort(): void {
    const details = "The server is shutting down. Subscribe again to carry on";
    this.#call.sendStatus({ code: status.UNAVAILABLE, details });
  }

  fail(error: ProtocolError, challenge: string | undefined): void {
    const code = status[ERROR_MAPPINGS[error.code].grpc as keyof typeof status];
    const details = Buffer.from(explain(error)).toString("utf8", 0, MAX_MESSAGE_BYTES);
    const { code: reason, taskId, field } = error;
    const retryAfter = error.retryable ? error.retryAfterSeconds * 1000 : undefined;
    const metadata = new Metadata();
    metadata.set(
      STATUS_TRAILER,
      encodeStatus(code, details, {
        reason,
        taskId,
        field,
        retryAfter,
        isOutcomeUnknown: error.isOutcomeUnknown,
      }),
    );
    // Metadata must be printable ASCII.
    if (challenge) metadata.set("www-authenticate", challenge.replace(/[^ -~]/g, "?"));
    this.#call.sendStatus({ code, details, metadata });
  }

  onDelivered(callback: () => void): void {
    this.#onDelivered.push(callback);
  }

  onClose(callback: () => void): void {
    if (this.isClosed) callback();
    else this.#onClose.push(callback);
  }

  #send(messages: readonly Buffer[], sent: () => void): void {
    this.sendHeaders();
    for (const message of messages) this.#call.sendMessage(message, sent);
  }

  #hangUpUnlessRead(messages: readonly Buffer[]): NodeJS.Timeout {
    const bytes = messages.reduce((sum, { length }) => sum + length, 1);
    const patience = this.#silenceMs * Math.ceil(bytes / BYTES_PER_SILENCE);
    // A status would only queue behind what is not being read.
    const hangUp = (): void => this.#stream.close(constants.NGHTTP2_CANCEL);
    return setTimeout(hangUp, Math.min(patience, 2 ** 31 - 1));
  }

  #read(): Promise<Buffer | undefined> {
    return this.#wait(() => this.#call.startRead());
  }

  #wait(begin: () => void): Promise<Buffer | undefined> {
    return new Promise((resolve) => {
      this.#wake = resolve;
      if (this.isClosed) resolve(undefined);
      else begin();
    });
  }

  #close(): void {
    this.isClosed = true;
    this.#wake();
    // The stream lingers until a full collection, and these would keep the call's data with it.
    this.#wake = nothing;
    this.#onDelivered.length = 0;
    // The library would keep an unfinished request for as long as its sender liked.
    if (!this.#stream.readableEnded) this.#stream.close();
    for (const callback of this.#onClose.splice(0)) callback();
  }
}

function nothing(): void {}

function unfinished(): ProtocolError {
  return new ProtocolError("INVALID_REQUEST", "The request was not finished in time");
}

/** As Node gives HTTP headers: repeated ones joined, and the authority as `host`. */
function headersOf(metadata: Metadata, host: string): Headers {
  const entries = Object.entries(metadata.toJSON()).map(([name, values]) => [
    name,
    values.map((value) => value.toString("base64")).join(", "),
  ]);
  return Object.fromEntries([...entries, ["host", host]]);
}
