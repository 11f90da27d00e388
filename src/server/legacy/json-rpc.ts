/** The JSON-RPC methods of A2A 0.3, which share an endpoint with those of 1.0. */

import { ProtocolError } from "../../protocol/errors.ts";
import {
  isLegacyVersion,
  LEGACY_METHODS,
  type LegacyMethod,
} from "../../protocol/legacy/version.ts";
import type { Operation } from "../http/binding.ts";
import { legacyMethod } from "./methods.ts";

const BY_NAME: ReadonlyMap<string, Operation> = new Map(
  Object.entries(LEGACY_METHODS).map(([method, name]) => [
    name,
    legacyMethod(method as LegacyMethod, "schema"),
  ]),
);

/** Only the methods of 1.0 begin with a capital, so one that lacks its header is still known for one. */
export function isLegacyCall(version: string | undefined, method: unknown): boolean {
  return isLegacyVersion(version) && !(typeof method === "string" && /^[A-Z]/.test(method));
}

export function isLegacyStream(method: unknown): boolean {
  const { SendStreamingMessage, SubscribeToTask } = LEGACY_METHODS;
  return method === SendStreamingMessage || method === SubscribeToTask;
}

export function legacyRpcMethod(name: string): Operation {
  const method = BY_NAME.get(name);
  if (method) return method;
  throw new ProtocolError("METHOD_NOT_FOUND", `Method not found: "${name.slice(0, 100)}"`, {
    hint: `The methods of A2A 0.3 are ${[...BY_NAME.keys()].join(", ")}`,
  });
}
