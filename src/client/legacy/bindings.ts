/** The bindings of A2A 0.3: those of 1.0 with other names, and a translation on either side. */

import { readEvent } from "../../protocol/legacy/events.ts";
import {
  type Dialect,
  LEGACY_EXTENSIONS_HEADER,
  LEGACY_METHODS,
  LEGACY_VERSION,
  type LegacyMethod,
} from "../../protocol/legacy/version.ts";
import { RemoteError } from "../errors.ts";
import { jsonRpcTransport } from "../http/json-rpc.ts";
import { ROUTES, restTransport } from "../http/rest.ts";
import { type Binding, mapBatches, type Transport, type TransportCall } from "../transport.ts";
import { paramsOf, resultOf } from "./methods.ts";

const jsonRpc: Binding = {
  protocolBinding: "JSONRPC",
  protocolVersion: LEGACY_VERSION,
  open({ url }, http) {
    const transport = jsonRpcTransport(url, http, (name) => LEGACY_METHODS[name as LegacyMethod]);
    return translating(transport, "schema");
  },
};

const rest: Binding = {
  protocolBinding: "HTTP+JSON",
  protocolVersion: LEGACY_VERSION,
  open({ url }, http) {
    const transport = restTransport(url, http, (name) => {
      const [verb, path] = ROUTES[name];
      return [verb, name === "GetExtendedAgentCard" ? "/v1/card" : `/v1${path}`];
    });
    return translating(transport, "proto");
  },
};

export const LEGACY_BINDINGS: readonly Binding[] = [jsonRpc, rest];

function translating(transport: Transport, dialect: Dialect): Transport {
  return {
    async call(method, request, call) {
      // Its one listing, over HTTP+JSON, has no filter and no pages, and neither SDK serves it.
      if (method === "ListTasks") {
        throw new RemoteError("UNSUPPORTED_OPERATION", "An agent on A2A 0.3 lists no tasks", {
          hint: "Keep the ids of the tasks that you start",
        });
      }
      const params = paramsOf(method, request, dialect);
      return resultOf(method, await transport.call(method, params, headed(call)), request, dialect);
    },

    stream(method, request, call) {
      const batches = transport.stream(method, paramsOf(method, request, dialect), headed(call));
      return mapBatches(batches, (event) => readEvent(event, dialect));
    },
  };
}

function headed(call: TransportCall): TransportCall {
  const { "a2a-extensions": extensions, ...headers } = call.headers;
  if (extensions) headers[LEGACY_EXTENSIONS_HEADER] = extensions;
  return { ...call, headers };
}
