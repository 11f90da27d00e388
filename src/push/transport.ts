import { lookup } from "node:dns/promises";
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { isIP, type LookupFunction } from "node:net";

/** Gives every address of a name. */
export type Resolver = (name: string) => Promise<string[]>;

export interface OutgoingRequest {
  method: "GET" | "POST";
  url: URL;
  /** The addresses that the guard has passed. Connect to no other, and do not look the name up again. */
  addresses: readonly string[];
  headers: Record<string, string>;
  body: string;
  signal: AbortSignal;
}

export interface Reply {
  status: number;
  retryAfter?: string;
  /** The beginning of the body. Only a GET's is needed. */
  text?: string;
}

/** Makes one request. It must follow no redirect. */
export type Transport = (request: OutgoingRequest) => Promise<Reply>;

/** Under the 5 s after which most servers close an idle connection. */
const IDLE_MS: number = 4000;
const BODY_WAIT_MS: number = 1000;
const MAX_REPLY_BYTES: number = 16 * 1024;

export const systemResolver: Resolver = async (name) =>
  (await lookup(name, { all: true })).map(({ address }) => address);

/** Requests over kept-alive connections of its own, which no proxy setting diverts. */
export class Connections {
  readonly #plain: http.Agent = new http.Agent({ keepAlive: true, timeout: IDLE_MS });
  readonly #secure: https.Agent = new https.Agent({ keepAlive: true, timeout: IDLE_MS });

  readonly send: Transport = async ({ url, addresses, body, ...options }) => {
    const isSecure = url.protocol === "https:";
    const request = (isSecure ? https : http).request(url, {
      ...options,
      agent: isSecure ? this.#secure : this.#plain,
      lookup: pinnedTo(addresses),
    });
    // Once there is a response, an error ends its body too, and is seen there.
    request.on("error", () => {});
    // A body that is given all at once is sent with its length, which some receivers need.
    request.end(body);

    // The signal is given again, since a reply that upgrades the connection raises neither event.
    const { signal } = options;
    const [response] = (await once(request, "response", { signal })) as [http.IncomingMessage];
    const text = await beginningOf(response);
    return { status: response.statusCode ?? 0, retryAfter: response.headers["retry-after"], text };
  };

  close(): void {
    this.#plain.destroy();
    this.#secure.destroy();
  }
}

function pinnedTo(addresses: readonly string[]): LookupFunction {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  const [first = ""] = addresses;
  return (_name, { all }, done) =>
    process.nextTick(() => (all ? done(null, found) : done(null, first, isIP(first))));
}

/** The status is the answer: a body that is cut short, or never ends, does not undo it. */
async function beginningOf(response: http.IncomingMessage): Promise<string | undefined> {
  const timer = setTimeout(() => response.destroy(), BODY_WAIT_MS);
  let text = "";
  try {
    for await (const chunk of response.setEncoding("utf8")) {
      text += chunk;
      if (text.length > MAX_REPLY_BYTES) break;
    }
    return text;
  } catch {
    return undefined;
  } finally {
    clearTimeout(timer);
  }
}
