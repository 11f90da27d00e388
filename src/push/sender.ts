import { createHash, randomBytes } from "node:crypto";
import { abortable, readRetryAfter } from "../client/time.ts";
import { describeDuration } from "../protocol/duration.ts";
import { LonghaulError } from "../protocol/errors.ts";
import {
  audienceOf,
  CHALLENGE_PARAMETER,
  SIGNATURE_HEADER,
  TOKEN_HEADER,
} from "../protocol/webhooks.ts";
import type { WebhookRow } from "../store/rows.ts";
import type { Core } from "../tasks/core.ts";
import type { LoggedEvent } from "../tasks/events.ts";
import type { Result } from "./attempts.ts";
import type { Guard } from "./guard.ts";
import type { SigningKeys } from "./keys.ts";
import type { WebhookSettings } from "./options.ts";
import type { Target } from "./target.ts";
import { Connections, type OutgoingRequest, type Reply } from "./transport.ts";

type Request = Omit<OutgoingRequest, "addresses" | "signal">;

/** Makes single tries: signed, guarded and bounded in time. */
export class Sender {
  readonly #core: Core;
  readonly #settings: WebhookSettings;
  readonly #guard: Guard;
  readonly #keys: SigningKeys;
  readonly #connections: Connections = new Connections();
  readonly #underWay: Set<AbortController> = new Set();
  #isClosed: boolean = false;

  constructor(core: Core, settings: WebhookSettings, guard: Guard, keys: SigningKeys) {
    this.#core = core;
    this.#settings = settings;
    this.#guard = guard;
    this.#keys = keys;
  }

  async post(row: WebhookRow, target: Target, { generation, json }: LoggedEvent): Promise<Result> {
    const body = this.#core.files.links.present(json);
    const headers = await this.#headers(row, target, generation, body);
    headers["content-type"] = target.isLegacy ? "application/json" : "application/a2a+json";
    const result = await this.#try({ method: "POST", url: new URL(target.url), headers, body });
    return { ...result, generation };
  }

  /** Asks the URL to echo a random value, which only something that wants posts would do. */
  async challenge(row: WebhookRow, target: Target): Promise<Result> {
    const value = randomBytes(16).toString("hex");
    const url = new URL(target.url);
    // Not through `searchParams`, which would respell a query that may be signed.
    url.search += `${url.search ? "&" : ""}${CHALLENGE_PARAMETER}=${value}`;
    const headers = await this.#headers(row, target, 0, "");
    return this.#try({ method: "GET", url, headers, body: "" }, value);
  }

  /** Fails the tries that are under way, and any that is begun later. */
  close(): void {
    this.#isClosed = true;
    for (const controller of this.#underWay) controller.abort(shuttingDown());
    this.#connections.close();
  }

  async #headers(
    row: WebhookRow,
    { url, token, authentication }: Target,
    generation: number,
    body: string,
  ): Promise<Record<string, string>> {
    const bodySha256 = createHash("sha256").update(body).digest("hex");
    const claims = { aud: audienceOf(url), taskId: row.taskId, generation, bodySha256 };
    const signature = await this.#keys.sign(claims);

    return {
      [SIGNATURE_HEADER]: signature,
      ...(row.traceparent && { traceparent: row.traceparent }),
      "user-agent": "Longhaul",
      ...(token && { [TOKEN_HEADER]: token }),
      // A scheme with no credentials asks the server to vouch for itself.
      ...(authentication && {
        authorization: `${authentication.scheme} ${authentication.credentials ?? signature}`,
      }),
    };
  }

  async #try(request: Request, echo?: string): Promise<Result> {
    const at = this.#core.clock.now();
    try {
      const reply = await this.#withinTimeout((signal) => this.#send(request, signal));
      const retryAfter = readRetryAfter(reply.retryAfter, at);
      return { at, status: reply.status, error: faultOf(reply, echo), retryAfter };
    } catch (error) {
      // Only our own words are kept: another error's may hold the URL.
      const { code = "The request failed" } = Object(error) as NodeJS.ErrnoException;
      return { at, error: error instanceof LonghaulError ? error.message : String(code) };
    }
  }

  async #send(request: Request, signal: AbortSignal): Promise<Reply> {
    const { transport = this.#connections.send } = this.#settings;
    const addresses = await this.#guard.addresses(request.url);
    if (this.#isClosed) throw shuttingDown();
    signal.throwIfAborted();
    return transport({ ...request, addresses, signal });
  }

  #withinTimeout(send: (signal: AbortSignal) => Promise<Reply>): Promise<Reply> {
    const { timeout } = this.#settings;
    const controller = new AbortController();
    const cancel = this.#core.clock.after(timeout, () =>
      controller.abort(
        new LonghaulError("TIMEOUT", `No answer within ${describeDuration(timeout)}`),
      ),
    );
    this.#underWay.add(controller);

    // Raced, because a look-up cannot be aborted.
    return abortable(send(controller.signal), controller.signal).finally(() => {
      cancel();
      this.#underWay.delete(controller);
    });
  }
}

function faultOf({ status, text }: Reply, echo: string | undefined): string | undefined {
  if (status >= 300 && status < 400) return `HTTP ${status}: redirects are not followed`;
  if (status < 200 || status >= 300) return `HTTP ${status}`;
  return echo === undefined || text?.trim() === echo ? undefined : "The challenge was not echoed";
}

function shuttingDown(): LonghaulError {
  return new LonghaulError("CLOSED", "The server is shutting down");
}
