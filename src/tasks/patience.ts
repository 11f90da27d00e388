import { ProtocolError } from "../protocol/errors.ts";
import type { Clock } from "./clock.ts";

/** A running task waits out an outage for as long as it is wanted. A caller is told at once. */
export interface Patience {
  clock: Clock;
  /** Why the work is no longer wanted, once it is not. */
  stopped(): Error | undefined;
}

const RETRY_DELAY_MS: number = 200;

/** `work` must be safe to repeat. */
export async function patiently<T>(work: () => Promise<T>, patience?: Patience): Promise<T> {
  for (;;) {
    const reason = patience?.stopped();
    if (reason) throw reason;
    try {
      return await work();
    } catch (error) {
      if (!patience || !(error instanceof ProtocolError && error.retryable)) throw error;
      await new Promise<void>((resolve) => patience.clock.after(RETRY_DELAY_MS, resolve));
    }
  }
}
