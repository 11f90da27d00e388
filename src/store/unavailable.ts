import { ProtocolError } from "../protocol/errors.ts";

/** How every adapter reports a failure that may pass. */
export function storeUnavailable(cause: unknown): ProtocolError {
  return new ProtocolError("UNAVAILABLE", "The store is unavailable", { hint: "Try again", cause });
}
