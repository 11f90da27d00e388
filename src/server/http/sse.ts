import type { ServerResponse } from "node:http";
import type { EventStream, WireEvent } from "../event-stream.ts";
import type { Envelope } from "./binding.ts";

export interface SseOptions {
  envelope: Envelope;
  heartbeatMs: number;
  /** Signs the links to large files. */
  present(frames: string): string;
  /** The JSON to end the stream with if it fails. */
  describe(error: unknown): string;
}

/** Writes a stream as Server-Sent Events, no faster than the client reads. */
export async function sendEvents(
  response: ServerResponse,
  stream: Pick<EventStream, "next" | "hasEnded" | "mayStartQuiet">,
  { envelope, heartbeatMs, present, describe }: SseOptions,
): Promise<void> {
  response.writeHead(200, {
    "content-type": "text/event-stream",
    // These two keep proxies from compressing or buffering the stream.
    "cache-control": "no-cache, no-transform",
    "x-accel-buffering": "no",
  });
  if (stream.mayStartQuiet) response.flushHeaders();

  const heartbeat = setInterval(
    () => response.writableNeedDrain || response.write(": ping\n\n"),
    heartbeatMs,
  );
  const frame = ({ generation, json }: WireEvent): string =>
    `${generation ? `id: ${generation}\n` : ""}data: ${envelope.prefix}${json}${envelope.suffix}\n\n`;

  // Never kept in a variable of the loop, which would hold them for as long as the stream is quiet.
  const framed = (events: WireEvent[]): string => present(events.map(frame).join(""));

  let last = "";
  try {
    for (let events = await stream.next(); events; events = await stream.next()) {
      if (stream.hasEnded) last = framed(events);
      else if (!response.write(framed(events))) await drained(response);
    }
  } catch (error) {
    last = errorEvent(describe(error));
  }
  clearInterval(heartbeat);
  response.end(last);
}

export function errorEvent(json: string): string {
  return `event: error\ndata: ${json}\n\n`;
}

/** Resolves when more can be written, or nothing more ever can. */
function drained(response: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      response.off("drain", done).off("close", done);
      resolve();
    };
    response.on("drain", done).on("close", done);
    if (response.destroyed) done();
  });
}
