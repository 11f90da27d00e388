/**
 * The items of each batch, where a batch is a function that gives the next until it has no more.
 * A generator could do this, but its `yield` costs as much as all else that is done for a chunk.
 */
export function flatten<T>(batches: AsyncGenerator<() => T | undefined>): AsyncIterableIterator<T> {
  let take: (() => T | undefined) | undefined;

  const refill = async (): Promise<IteratorResult<T>> => {
    take = undefined;
    take = (await batches.next()).value;
    return take ? items.next() : { done: true, value: undefined };
  };

  const items: AsyncIterableIterator<T> = {
    [Symbol.asyncIterator]: () => items,
    next() {
      const value = take?.();
      return value === undefined ? refill() : Promise.resolve({ done: false, value });
    },
    async return() {
      take = undefined;
      await batches.return(undefined);
      return { done: true, value: undefined };
    },
  };
  return items;
}
