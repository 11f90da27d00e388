/** A promise that tells when someone first waits for it. `await` skips `then` only on a plain one. */
export class WatchedPromise<T> extends Promise<T> {
  static override readonly [Symbol.species]: PromiseConstructor = Promise;
  #onWait: (() => void) | undefined;

  /** A run may await it later, or never, so its rejection never counts as unhandled. */
  static of<T>(source: Promise<T>, onWait: () => void): Promise<T> {
    const watched = new WatchedPromise<T>((resolve, reject) => source.then(resolve, reject));
    watched.catch(() => {});
    watched.#onWait = onWait;
    return watched;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise, and seeing this call is its job.
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.#onWait?.();
    this.#onWait = undefined;
    return super.then(onValue, onError);
  }
}
