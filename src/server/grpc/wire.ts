import { Metadata, type ServerInterceptingCallInterface, status } from "@grpc/grpc-js";
import { encodeStatus, STATUS_TRAILER } from "../../client/grpc/status.ts";
import { ERROR_MAPPINGS, explain, ProtocolError } from "../../protocol/errors.ts";

/** How long a client may take to send its request. Replies and streams have no limit. */
const REQUEST_TIMEOUT_MS: number = 300_000;

/** Clients refuse trailers over 8 KiB, and the message is in them up to three times. */
const MAX_MESSAGE_BYTES: number = 800;

export type Headers = Record<string, string | undefined>;

/** One gRPC call as bytes in and bytes out, with its waits as promises. */
export class Wire {
  readonly headers: Promise<Headers>;
  /** Sent before the first message. */
  readonly replyHeaders: Metadata = new Metadata();
  isClosed: boolean = false;
  readonly #call: ServerInterceptingCallInterface;
  readonly #onClose: (() => void)[] = [];
  readonly #onDelivered: (() => void)[] = [];
  /** Ends the one wait that is under way. */
  #wake: (message?: Buffer) => void = () => {};

  constructor(call: ServerInterceptingCallInterface) {
    this.#call = call;
    // The library holds a deadline in 32 bits, so one that is 25 days away has already passed.
    // A caller keeps its own deadline, and cancels the call then.
    clearTimeout((call as { deadlineTimer?: NodeJS.Timeout }).deadlineTimer);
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

  async readRequest(): Promise<Buffer> {
    const timer = setTimeout(() => this.#wake(), REQUEST_TIMEOUT_MS);
    const request = await this.#read();
    const another = request && (await this.#read());
    clearTimeout(timer);
    if (request && !another && !this.isClosed) return request;
    throw new ProtocolError("INVALID_REQUEST", "A call must carry exactly one request message");
  }

  sendHeaders(): void {
    this.#call.sendMetadata(this.replyHeaders);
  }

  /** Resolves once flow control has let all of them out, or the caller has gone. */
  async write(messages: readonly Buffer[]): Promise<void> {
    if (messages.length === 0) return;
    this.sendHeaders();
    let unsent = messages.length;
    const sent = (): void => void (--unsent === 0 && this.#wake());
    await this.#wait(() => {
      for (const message of messages) this.#call.sendMessage(message, sent);
    });
  }

  succeed(): void {
    if (this.isClosed) return;
    this.#call.sendStatus({ code: status.OK, details: "OK" });
    for (const callback of this.#onDelivered) callback();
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
      encodeStatus(code, details, { reason, taskId, field, retryAfter }),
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
    for (const callback of this.#onClose.splice(0)) callback();
  }
}

/** As Node gives HTTP headers: repeated ones joined, and the authority as `host`. */
function headersOf(metadata: Metadata, host: string): Headers {
  const entries = Object.entries(metadata.toJSON()).map(([name, values]) => [
    name,
    values.map((value) => value.toString("base64")).join(", "),
  ]);
  return Object.fromEntries([...entries, ["host", host]]);
}
