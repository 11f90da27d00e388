/** A raw gRPC caller: A2A's JSON in and out, with nothing retried, checked or repaired. */

import { Client, credentials, Metadata, status } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { asIs, RPCS } from "../../src/client/grpc/codec.ts";
import { decodeStatus, STATUS_TRAILER } from "../../src/client/grpc/status.ts";

/**
 * Calls a server that was started with `grpcPort: 0`. `headers` go with every call, and one set
 * to undefined is left out. Params may be a Buffer, which is sent as it is.
 */
export function grpcCaller({ grpcPort }, headers = {}, channelOptions = {}) {
  const client = new Client(`127.0.0.1:${grpcPort}`, credentials.createInsecure(), {
    "grpc.max_receive_message_length": -1,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_http_proxy": 0,
    ...channelOptions,
  });
  onTestFinished(() => client.close());

  /** The library's own stream of responses, for any method. */
  function open(method, params = {}, more = {}, options = {}) {
    const { path, request, response } = RPCS[method];
    const metadata = new Metadata();
    for (const [name, value] of Object.entries({ "a2a-version": "1.0", ...headers, ...more })) {
      if (value !== undefined) metadata.set(name, value);
    }
    const bytes = Buffer.isBuffer(params) ? params : request.encode(JSON.stringify(params));
    const stream = client.makeServerStreamRequest(
      path,
      asIs,
      response.decode,
      bytes,
      metadata,
      options,
    );
    return stream.on("error", () => {});
  }

  /**
   * Any method, to its end: `{ result, events, headers, error }`. `result` is the first response.
   * `error` has `status` (as in "NOT_FOUND"), `message`, `reason`, `field`, `taskId`, `retryAfter`.
   */
  async function call(method, params, more, options) {
    const answer = { events: [], headers: {} };
    const stream = open(method, params, more, options)
      .on("metadata", (metadata) => (answer.headers = metadata.getMap()))
      .on("data", (event) => answer.events.push(event));
    const { code, details, metadata } = await new Promise((end) => stream.on("status", end));
    const [trailer] = metadata.get(STATUS_TRAILER);
    const error = { status: status[code], message: details, ...(trailer && decodeStatus(trailer)) };
    return { ...answer, result: answer.events[0], error: code === status.OK ? undefined : error };
  }

  return { call, open };
}
