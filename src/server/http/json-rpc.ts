import { ERROR_MAPPINGS, ProtocolError, type ProtocolErrorCode } from "../../protocol/errors.ts";
import { isRecord } from "../../protocol/spelling.ts";
import { jsonRpcError } from "../errors.ts";
import { legacyError } from "../legacy/errors.ts";
import { isLegacyCall, isLegacyStream, legacyRpcMethod } from "../legacy/json-rpc.ts";
import { currentMethod } from "../legacy/methods.ts";
import type { Binding } from "./binding.ts";
import { versionOf } from "./exchange.ts";

/** Errors that proxies and HTTP clients act on. All others travel in a 200, as JSON-RPC has it. */
const WITH_HTTP_STATUS: readonly ProtocolErrorCode[] = [
  "UNAUTHENTICATED",
  "FORBIDDEN",
  "TOO_LARGE",
  "OVERLOADED",
  "UNAVAILABLE",
];

/** The JSON-RPC binding (§9), of both versions. */
export const jsonRpc: Binding = {
  envelope(request, body) {
    const method = isRecord(body) ? body.method : undefined;
    const isLegacy = isLegacyCall(versionOf(request), method);
    const spell = isLegacy ? legacyError : jsonRpcError;
    const id = isRecord(body) && isId(body.id) ? body.id : null;
    const head = `{"jsonrpc":"2.0","id":${JSON.stringify(id)}`;
    return {
      prefix: `${head},"result":`,
      suffix: "}",
      contentType: "application/json",
      isStream: isLegacy && isLegacyStream(method),
      error: (error) => ({
        status: WITH_HTTP_STATUS.includes(error.code) ? ERROR_MAPPINGS[error.code].http : 200,
        json: `${head},"error":${JSON.stringify(spell(error))}}`,
      }),
    };
  },

  decode(request, body) {
    if (body === undefined) throw new ProtocolError("PARSE_ERROR", "The request has no body");
    if (!isRecord(body))
      throw invalid("The request must be one JSON object, not a batch or a value");
    if (body.jsonrpc !== "2.0") throw invalid('"jsonrpc" must be "2.0"');
    if (typeof body.method !== "string") throw invalid('"method" must be a string');
    if (!isId(body.id ?? 0)) throw invalid('"id" must be a string or a number');
    const find = isLegacyCall(versionOf(request), body.method) ? legacyRpcMethod : currentMethod;
    return { method: find(body.method), params: body.params ?? {} };
  },
};

function isId(id: unknown): boolean {
  // It is repeated in every event of a stream.
  return typeof id === "number" || (typeof id === "string" && id.length <= 1024);
}

function invalid(problem: string): ProtocolError {
  return new ProtocolError("INVALID_REQUEST", problem);
}
