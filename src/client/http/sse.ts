import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import { type ClientError, invalidResponse, tooLarge } from "../errors.ts";

/** Unknown fields are to be ignored, but this many with no event between them is not SSE. */
const MAX_STRAY_LINES: number = 100;
const LF: number = 10;

/** Turns the bytes of a stream of Server-Sent Events into events, holding at most one in part. */
export class SseDecoder {
  /** Once set, the stream is of no more use. The events before the fault have been given. */
  fault: ClientError | undefined;
  readonly #ragged: TextDecoder = new TextDecoder();
  readonly #whole: TextDecoder = new TextDecoder();
  readonly #parser: EventSourceParser;
  #events: EventSourceMessage[] = [];
  #strayLines: number = 0;
  #endedInCr: boolean = false;

  constructor(maxEventBytes: number) {
    const refuse = (): void => {
      this.fault ??= tooLarge("An event", maxEventBytes, "maxEventBytes");
    };
    this.#parser = createParser({
      maxBufferSize: maxEventBytes,
      onEvent: (event) => {
        this.#strayLines = 0;
        if (event.data.length > maxEventBytes) refuse();
        if (!this.fault && !isFiller(event)) this.#events.push(event);
      },
      onError: ({ type }) => {
        if (type === "max-buffer-size-exceeded") refuse();
        else if (++this.#strayLines > MAX_STRAY_LINES) {
          this.fault ??= invalidResponse("its stream is not Server-Sent Events");
        }
      },
    });
  }

  /** The events that these bytes complete. */
  push(bytes: Uint8Array): EventSourceMessage[] {
    // Whole lines hold whole characters, which Node decodes much faster than a stream.
    const [start, end] = [bytes.indexOf(LF) + 1, bytes.lastIndexOf(LF) + 1];
    this.#feed(this.#ragged.decode(bytes.subarray(0, start), { stream: true }));
    this.#feed(this.#whole.decode(bytes.subarray(start, end)));
    this.#feed(this.#ragged.decode(bytes.subarray(end), { stream: true }));

    const events = this.#events;
    this.#events = [];
    return events;
  }

  #feed(text: string): void {
    if (!text || this.fault) return;
    // The parser holds back a final CR in case an LF follows, which would delay the event.
    const rest = this.#endedInCr && text.startsWith("\n") ? text.slice(1) : text;
    this.#endedInCr = text.endsWith("\r");
    this.#parser.feed(this.#endedInCr ? `${rest}\n` : rest);
  }
}

/** Keep-alives and end marks that some servers send as events. */
function isFiller({ event, data }: EventSourceMessage): boolean {
  if (event !== undefined && /^(ping|heartbeat|keep-?alive)$/.test(event)) return true;
  return data === "" || data === "[DONE]";
}
