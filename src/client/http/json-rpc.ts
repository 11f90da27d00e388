import { PROTOCOL_VERSION } from "../../protocol/card.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { Metadata } from "../../protocol/types.ts";
import { invalidResponse } from "../errors.ts";
import { type Binding, mapBatches, type Transport } from "../transport.ts";
import { exchange, exchangeStream } from "./exchange.ts";
import type { Http, HttpRequest } from "./http.ts";

/** The JSON-RPC binding (§9). */
export const jsonRpc: Binding = {
  protocolBinding: "JSONRPC",
  protocolVersion: PROTOCOL_VERSION,
  open: ({ url }, http) => jsonRpcTransport(url, http, (method) => method),
};

/** `nameOf` gives a method's name on the wire. */
export function jsonRpcTransport(
  url: string,
  http: Http,
  nameOf: (method: string) => string,
): Transport {
  let id = 0;
  const request = (method: string, params: Metadata): HttpRequest => ({
    method: "POST",
    url: new URL(url),
    body: { jsonrpc: "2.0", id: ++id, method: nameOf(method), params },
  });

  return {
    call: (method, params, call) => exchange(http, request(method, params), call).then(resultOf),
    stream: (method, params, call) =>
      mapBatches(exchangeStream(http, method, request(method, params), call), resultOf),
  };
}

function resultOf(response: unknown): unknown {
  if (isRecord(response) && ("result" in response || "jsonrpc" in response)) return response.result;
  throw invalidResponse("it is not a JSON-RPC response");
}
