import type { Part } from "../protocol/types.ts";
import { ClientError, invalidResponse } from "./errors.ts";
import type { Http } from "./http/http.ts";
import { refusalIn } from "./http/refusal.ts";
import type { Witness } from "./transport.ts";

export interface DownloadOptions {
  /** The task that the part is from, so that a URL that has expired can be asked for afresh. */
  taskId?: string;
  /** Fetch a URL that is, or redirects, off the agent's own origin. No credentials go with it. */
  anyOrigin?: boolean;
  /** Default no limit: the content is not held in memory. */
  maxBytes?: number;
  signal?: AbortSignal;
}

/** A file's content, to be read once. */
export interface Download extends AsyncIterable<Uint8Array> {
  /** In bytes, if it was stated. */
  size: number | undefined;
}

/** `home` is where the agent is called. An agent can name any URL, so others need consent. */
export async function download(
  http: Http,
  home: URL,
  { raw, url: location }: Part,
  { anyOrigin, maxBytes = Infinity, signal }: DownloadOptions,
  witness?: Witness,
): Promise<Download> {
  if (raw !== undefined) return inline(raw);
  if (location === undefined) {
    throw new ClientError("NOT_APPLICABLE", "The part is not a file", {
      hint: "Give a part that has raw or url",
    });
  }

  const url = URL.canParse(location, home) ? new URL(location, home) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw invalidResponse("a file's URL is not HTTP");
  const vet = (hop: URL): void => {
    if (hop.origin === home.origin || http.trusts(hop)) return;
    throw new ClientError("UNTRUSTED_ORIGIN", `The file is at ${hop.origin}, not at the agent`, {
      hint: "To fetch it from there, set anyOrigin",
    });
  };

  const timeout = http.settings.requestTimeout;
  const request = { method: "GET", url, vet: anyOrigin ? undefined : vet };
  const reply = await http.open(request, { headers: {}, timeout, signal, witness });
  if (!reply.isOk) throw await refusalIn(reply, timeout);

  const length = reply.headers.has("content-encoding") ? null : reply.headers.get("content-length");
  return {
    size: length === null ? undefined : Number(length),
    [Symbol.asyncIterator]: () => reply.chunks(timeout, maxBytes, "maxBytes"),
  };
}

function inline(base64: string): Download {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  return {
    size: bytes.length,
    async *[Symbol.asyncIterator]() {
      yield bytes;
    },
  };
}
