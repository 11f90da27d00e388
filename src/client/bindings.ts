import { grpcBinding } from "./grpc/binding.ts";
import { jsonRpc } from "./http/json-rpc.ts";
import { rest } from "./http/rest.ts";
import type { Binding } from "./transport.ts";

/** The bindings of A2A 1.0 that the client speaks. A browser cannot speak gRPC. */
export const BINDINGS: readonly Binding[] = [
  jsonRpc,
  rest,
  ...(globalThis.process?.versions?.node ? [grpcBinding()] : []),
];
