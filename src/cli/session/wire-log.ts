import { REDACTED } from "../../protocol/errors.ts";
import type { Output } from "../output/output.ts";

/** Any other header may hold a credential. */
const PLAIN_HEADERS: RegExp = /^(accept|content-type|last-event-id|a2a-version|a2a-extensions)$/;
const SECRET_FIELDS: RegExp = /("(?:token|credentials?)"\s*:\s*")[^"\\]*(?:\\.[^"\\]*)*/g;
const QUERY_PARAMS: RegExp = /([?&])([^?&=\s"]+)=[^&\s"]*/g;
/** A2A's own. A card may give its API key any other name. */
const PLAIN_PARAMS: RegExp =
  /^(contextId|status|statusTimestampAfter|pageSize|pageToken|historyLength|includeArtifacts|tenant|A2A-Version)$/;
const MAX_LINE_LENGTH: number = 10_000;

/** Tells `--debug` of a line of traffic, without its secrets. */
export function lineLog(output: Output): (line: string) => void {
  return (line) => {
    // Masked before it is cut short, which could leave half of a secret.
    const masked = output
      .redact(line)
      .replace(SECRET_FIELDS, `$1${REDACTED}`)
      .replace(QUERY_PARAMS, (param, lead, name) =>
        PLAIN_PARAMS.test(name) ? param : `${lead}${name}=${REDACTED}`,
      );
    const rest = masked.length - MAX_LINE_LENGTH;
    output.note("Debug", rest > 0 ? `${masked.slice(0, -rest)}… and ${rest} more` : masked);
  };
}

/** A `fetch` that tells `--debug` of each request and response. */
export function logged(send: typeof fetch, output: Output): typeof fetch {
  const log = lineLog(output);
  return async (url, init = {}) => {
    log(`> ${init.method} ${url}`);
    for (const [name, value] of new Headers(init.headers)) {
      log(`> ${name}: ${PLAIN_HEADERS.test(name) ? value : REDACTED}`);
    }
    if (init.body) log(`> ${init.body}`);

    const start = performance.now();
    const took = (): string => `after ${Math.round(performance.now() - start)} ms`;
    const response = await send(url, init).catch((error) => {
      log(`< no response ${took()}: ${(error.cause ?? error).message}`);
      throw error;
    });

    const type = response.headers.get("content-type") ?? "";
    log(`< ${response.status} ${type} ${took()}`);
    const isFile = response.ok && !new Headers(init.headers).has("a2a-version");
    if (!response.body || isFile) return response;

    const copy = new Response(response.body.pipeThrough(lineByLine(log)), response);
    const { url: from, redirected } = response;
    return Object.defineProperties(copy, {
      url: { value: from },
      redirected: { value: redirected },
    });
  };
}

/** Whole lines, so that no secret is split between two chunks. */
function lineByLine(log: (line: string) => void): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  const show = (line: string): void => void (line.trim() && log(`< ${line}`));
  let unfinished = "";

  return new TransformStream({
    transform(bytes, controller) {
      const lines = decoder.decode(bytes, { stream: true }).split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() as string;
      lines.forEach(show);
      controller.enqueue(bytes);
    },
    flush: () => show(unfinished),
  });
}
