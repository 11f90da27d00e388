import { createParser } from "eventsource-parser";
import { spellingsOf } from "../../agent/credential.ts";
import { Mask } from "../../delegation/mask.ts";
import { keyOf, type Spelling, secretsInWords, secretsOfAnswer } from "../../delegation/secrets.ts";
import { REDACTED } from "../../protocol/errors.ts";
import type { WireExchange, WireLog } from "./api.ts";
import { Review, type Shape, shapeOf } from "./review.ts";
import { maskedBody } from "./wire-mask.ts";

const MAX_EXCHANGES: number = 200;
const MAX_AUTHORIZED: number = 10_000;
const SHOWN_CHARS: number = 16_000;
/** A larger reply is passed on, and is not checked. */
const CHECKED_CHARS: number = 4_000_000;
const OPEN_HEADERS: RegExp =
  /^(accept|content-type|(x-)?a2a-.*|traceparent|tracestate|last-event-id)$/;

const ID_WORD: RegExp = /[\w-]+/g;
const STRUCTURAL: RegExp = /^(jsonrpc|method|kind|role|mediaType|mimeType|\w+Id|urn:.*)$/;

/** Watches one agent's traffic go by, logs each exchange without its secrets, and has the replies reviewed. */
export class WireTap {
  /** Stores `authorized`. An authorization waits for it. */
  save: () => Promise<unknown> = async () => {};
  readonly mask: Mask = new Mask(() => this.#secrets);
  /** Tasks that have been given an authorization, and those of them whose secret went with an earlier process. */
  readonly #authorized: Set<string>;
  readonly #unmaskable: readonly string[];
  readonly #exchanges: WireExchange[] = [];
  readonly #review: Review = new Review();
  #secrets: Spelling[] = [];
  /** Tasks that have asked for authorization. */
  readonly #authorizing: Set<string> = new Set();
  #count: number = 0;

  constructor(authorized: readonly string[] = []) {
    this.#authorized = new Set(authorized);
    this.#unmaskable = authorized;
  }

  get authorized(): string[] {
    return [...this.#authorized].slice(-MAX_AUTHORIZED);
  }

  /**
   * Masks these, in what is already logged too: agents echo what they are sent. Nothing is made from
   * the log, so it also does without each word of the `values`, however weak.
   */
  conceal(secrets: readonly Spelling[], values: readonly string[]): void {
    const words = values
      .flatMap((value) => value.split(/\s+/))
      .filter((word) => word.length >= 4 && !/^(bearer|basic)$/i.test(word))
      .flatMap((word) => spellingsOf(word).map((text) => ({ text, lead: 0 })));
    const all = [...this.#secrets, ...secrets, ...words];
    this.#secrets = [...new Map(all.map((each) => [keyOf(each), each])).values()];
  }

  log(): WireLog {
    const { mask } = this;
    const shown = (body: string | undefined): string | undefined =>
      body && maskedBody(mask, body).slice(0, SHOWN_CHARS);
    const exchanges = this.#exchanges.toReversed().map((each) => ({
      ...each,
      label: mask.text(each.label),
      url: mask.text(each.url),
      requestBody: shown(each.requestBody),
      responseBody: this.#mayQuote(each) ? REDACTED : shown(each.responseBody),
    }));
    const departures = this.#review.departures.map((each) => ({
      ...each,
      field: mask.text(each.field),
      problem: mask.text(each.problem),
    }));
    return { exchanges, departures };
  }

  readonly fetch: typeof fetch = async (input, init = {}) => {
    const url = new URL(`${input}`);
    if (typeof init.body === "string") await this.#concealAnswer(url.pathname, init.body);
    const exchange = this.#begin(url, init);
    const started = performance.now();
    const elapsed = (): number => Math.round(performance.now() - started);
    const end = (error?: Error): void => {
      exchange.totalMs ??= elapsed();
      if (error && !init.signal?.aborted)
        exchange.error = (error.cause as Error | undefined)?.message ?? error.message;
    };
    init.signal?.addEventListener("abort", () => end());

    const response = await fetch(input, init).catch((error) => Promise.reject(end(error) ?? error));
    Object.assign(exchange, { status: response.status, headersMs: elapsed() });
    if (!response.body) return end() ?? response;

    const tapped = new Response(
      response.body.pipeThrough(this.#reader(exchange, response, end)),
      response,
    );
    return Object.defineProperty(tapped, "url", { value: response.url });
  };

  #begin({ origin, pathname }: URL, { method, headers, body }: RequestInit): WireExchange {
    const text = typeof body === "string" ? body : undefined;
    const shown = [...new Headers(headers)].map(([name, value]) => [
      name,
      OPEN_HEADERS.test(name) ? value : REDACTED,
    ]);
    const exchange: WireExchange = {
      id: ++this.#count,
      at: Date.now(),
      label:
        /"method":"([\w/]+)"/.exec(text?.startsWith('{"jsonrpc"') ? text : "")?.[1] ??
        `${method} ${pathname}`,
      // A query may hold a key or a signature.
      url: origin + pathname,
      requestHeaders: Object.fromEntries(shown),
      // More is kept than is shown, so that no secret is cut in two before it is masked.
      requestBody: text?.slice(0, 2 * SHOWN_CHARS),
    };
    if (this.#exchanges.push(exchange) > MAX_EXCHANGES) this.#exchanges.shift();
    return exchange;
  }

  /** People paste tokens into the answer to a request for authorization. */
  async #concealAnswer(path: string, body: string): Promise<void> {
    const [, supplied] = /\/tasks\/([^/]+)\/credentials\//.exec(path) ?? [];
    const taskId = supplied ?? taskIdsIn(body).find((id) => this.#authorizing.has(id));
    if (taskId === undefined) return;
    const values: string[] = [];
    JSON.parse(body, (key, value) => {
      if (typeof value === "string" && !STRUCTURAL.test(key)) values.push(value);
      return value;
    });
    const secrets = values.flatMap((value) =>
      supplied ? secretsOfAnswer("credential", value) : secretsInWords(value),
    );
    this.conceal(secrets, values);
    this.#authorized.add(taskId);
    await this.save();
  }

  #mayQuote({ url, requestBody, responseBody }: WireExchange): boolean {
    if (!responseBody || this.#unmaskable.length === 0) return false;
    const named = new Set(`${url} ${requestBody} ${responseBody}`.match(ID_WORD));
    return this.#unmaskable.some((id) => id.match(ID_WORD)?.every((word) => named.has(word)));
  }

  #reader(
    exchange: WireExchange,
    { ok, headers }: Response,
    end: () => void,
  ): TransformStream<Uint8Array, Uint8Array> {
    const shape = ok ? shapeOf(exchange) : undefined;
    const isStream = headers.get("content-type")?.includes("text/event-stream");
    const decoder = new TextDecoder();
    let whole = "";
    let events = 0;
    const parser = createParser({
      onEvent: ({ data }) =>
        this.#check(
          exchange,
          shape,
          data,
          events++ === 0 && !exchange.requestHeaders["last-event-id"],
        ),
    });

    return new TransformStream({
      transform: (bytes, controller) => {
        const text = decoder.decode(bytes, { stream: true });
        exchange.responseBody = `${exchange.responseBody ?? ""}${text}`.slice(0, 2 * SHOWN_CHARS);
        if (isStream) parser.feed(text);
        else if (whole.length < CHECKED_CHARS) whole += text;
        controller.enqueue(bytes);
      },
      flush: () => {
        if (!isStream && whole.length < CHECKED_CHARS) this.#check(exchange, shape, whole, false);
        end();
      },
    });
  }

  #check(
    exchange: WireExchange,
    shape: Shape | undefined,
    text: string,
    opensStream: boolean,
  ): void {
    if (!shape) return;
    if (shape !== "page" && /auth[_-]required/i.test(text))
      for (const id of taskIdsIn(text, true)) this.#authorizing.add(id);
    this.#review.check(exchange, shape, text, opensStream);
  }
}

function taskIdsIn(json: string, mayBeTask: boolean = false): string[] {
  const pattern = mayBeTask ? /"(?:task_?)?id": ?"([^"]+)"/gi : /"taskId":"([^"]+)"/g;
  return [...json.matchAll(pattern)].map(([, id]) => id as string);
}
