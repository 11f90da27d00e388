import { jsonRpc } from "./http/json-rpc.ts";
import { rest } from "./http/rest.ts";
import type { Binding } from "./transport.ts";

/** The bindings of A2A 1.0 that the client speaks. */
export const BINDINGS: readonly Binding[] = [jsonRpc, rest];
