/** A timer set for longer than this fires at once. */
const LONGEST_TIMER_MS: number = 2 ** 31 - 1;

/** The reason for closing what nobody is reading. Shared, because building one for each abort is costly. */
export const CLOSED: Error = new DOMException("The operation was aborted", "AbortError");

/** Like `setTimeout`, for any length of time. Gives the function that clears it. */
export function after(ms: number, callback: () => void): () => void {
  let timer: ReturnType<typeof setTimeout>;
  const wait = (left: number): void => {
    timer =
      left > LONGEST_TIMER_MS
        ? setTimeout(wait, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS)
        : setTimeout(callback, Math.max(0, Math.ceil(left)));
  };
  wait(ms);
  return () => clearTimeout(timer);
}

/** Stops waiting when the signal aborts, whether or not the work does. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

export function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  let clear: () => void;
  const elapsed = new Promise<void>((resolve) => (clear = after(ms, resolve)));
  return abortable(elapsed, signal).finally(() => clear());
}

/** A signal that aborts with the controller, and also with the caller's signal. */
export function either(own: AbortController, callers: AbortSignal | undefined): AbortSignal {
  return callers ? AbortSignal.any([own.signal, callers]) : own.signal;
}

/** Seconds or a date (RFC 9110 §10.2.3), as milliseconds from `now`. */
export function readRetryAfter(header: string | null | undefined, now: number): number | undefined {
  if (!header) return undefined;
  const ms = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}
