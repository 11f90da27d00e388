/** One A2A call over HTTP, whichever way its binding wraps it. */

import type { EventSourceMessage } from "eventsource-parser";
import { isRecord } from "../../protocol/spelling.ts";
import { mapBatches, type StreamMethod, type TransportCall } from "../transport.ts";
import { refuseHeavy } from "../weight.ts";
import type { Http, HttpRequest } from "./http.ts";
import { refusal, refusalIn } from "./refusal.ts";
import { parseBody, parseIfJson, type Reply } from "./reply.ts";
import { SseDecoder } from "./sse.ts";
import { EventParser } from "./stencil.ts";

const JSON_TYPES: string = "application/json, application/a2a+json";

/** The JSON of a successful response. Any error, in the status or in the body, is thrown. */
export async function exchange(
  http: Http,
  request: HttpRequest,
  call: TransportCall,
): Promise<unknown> {
  return wholeBody(http, await accepted(http, request, call, JSON_TYPES), call);
}

/** The JSON of each event of a streamed response. */
export async function* exchangeStream(
  http: Http,
  method: StreamMethod,
  request: HttpRequest,
  call: TransportCall,
): AsyncGenerator<unknown[]> {
  const deadline = method === "SendStreamingMessage" ? performance.now() + call.timeout : undefined;
  const reply = await accepted(http, request, call, "text/event-stream");
  if (!/^text\/event-stream/i.test(reply.headers.get("content-type") ?? "")) {
    yield [await wholeBody(http, reply, call)];
    return;
  }

  const parser = new EventParser();
  yield* mapBatches(events(http, reply, deadline), ({ event, data }) => {
    refuseHeavy(data, http.settings.maxTaskBytes);
    if (event === "error") throw refusal(parseIfJson(data) ?? { message: data }, reply);
    return unlessError(parser.parse(data), reply);
  });
}

async function accepted(
  http: Http,
  request: HttpRequest,
  call: TransportCall,
  accept: string,
): Promise<Reply> {
  const reply = await http.open(request, { ...call, headers: { accept, ...call.headers } });
  if (!reply.isOk) throw await refusalIn(reply, http.settings.requestTimeout);
  return reply;
}

async function wholeBody(http: Http, reply: Reply, { timeout }: TransportCall): Promise<unknown> {
  const text = await reply.text(timeout, http.settings.maxTaskBytes, "maxTaskBytes");
  refuseHeavy(text, http.settings.maxTaskBytes);
  return text === "" ? undefined : unlessError(parseBody(text), reply);
}

function unlessError(body: unknown, reply: Reply): unknown {
  if (isRecord(body) && body.error) throw refusal(body, reply);
  return body;
}

/** Heartbeats hold off the idle timer, but not a deadline for the first event. */
async function* events(
  { settings }: Http,
  reply: Reply,
  firstBy: number | undefined,
): AsyncGenerator<EventSourceMessage[]> {
  const decoder = new SseDecoder(settings.maxEventBytes);
  try {
    for (let deadline = firstBy; ; ) {
      const bytes = await reply.read(
        deadline ? deadline - performance.now() : settings.idleTimeout,
      );
      if (!bytes) return;

      const batch = decoder.push(bytes);
      if (batch.length > 0) deadline = undefined;
      if (batch.length > 0 || !decoder.fault) yield batch;
      if (decoder.fault) throw decoder.fault;
    }
  } finally {
    reply.close();
  }
}
