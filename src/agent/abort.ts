/** An abort signal that is made only if someone asks for it: most tasks never do, and it is costly. */
export class LazyAbort {
  #controller: AbortController | undefined;
  #reason: Error | undefined;

  get reason(): Error | undefined {
    return this.#reason;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#reason) this.#controller.abort(this.#reason);
    return this.#controller.signal;
  }

  abort(reason: Error): void {
    this.#reason ??= reason;
    this.#controller?.abort(this.#reason);
  }
}

const SOURCE: unique symbol = Symbol("signal source");

type Signalled = { readonly signal: AbortSignal };

const SIGNAL: PropertyDescriptor = {
  enumerable: true,
  get(this: { [SOURCE]: Signalled }): AbortSignal {
    return this[SOURCE].signal;
  },
};

/**
 * Gives `target` the source's signal, without making it yet. A getter in an object literal would
 * do, but V8 keeps each such getter with its long-lived objects, and the whole run along with it.
 */
export function withSignal<T extends object>(source: Signalled, target: T): T & Signalled {
  Object.defineProperty(target, SOURCE, { value: source });
  return Object.defineProperty(target, "signal", SIGNAL) as T & Signalled;
}
