import { ProtocolError } from "../protocol/errors.ts";

/** How every adapter reports a failure that may pass. */
export function storeUnavailable(cause: unknown, isOutcomeUnknown: boolean = false): ProtocolError {
  return new ProtocolError("UNAVAILABLE", "The store is unavailable", {
    hint: "Try again",
    cause,
    isOutcomeUnknown,
  });
}
