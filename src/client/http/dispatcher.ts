/** Node's `fetch` gives up after this long without headers, or between two pieces of a body. */
const FETCH_PATIENCE_MS: number = 300_000;

/** Where `fetch` keeps what it sends with, and so any proxy that the program has set. */
const GLOBAL_DISPATCHER: symbol = Symbol.for("undici.globalDispatcher.1");

interface Dispatcher {
  dispatch(options: object, handler: object): boolean;
}

const UNHURRIED: Dispatcher = {
  dispatch: (options, handler) =>
    (Reflect.get(globalThis, GLOBAL_DISPATCHER) as Dispatcher).dispatch(
      { ...options, headersTimeout: 0, bodyTimeout: 0 },
      handler,
    ),
};

/** What `fetch` must be given if it is to wait this long. A browser ignores it. */
export function waitingFor(milliseconds: number): { dispatcher: Dispatcher } | undefined {
  return milliseconds > FETCH_PATIENCE_MS ? { dispatcher: UNHURRIED } : undefined;
}
