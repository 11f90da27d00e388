/** The clock, the dice and `fetch`, as an agent's code finds them outside its steps. */

import { AsyncLocalStorage } from "node:async_hooks";

/** What one pass of `run` is shown, and who is told of what it does. */
export interface Surroundings {
  readonly isOver: boolean;
  /** Undefined to leave the clock and the dice as they are. */
  readonly skew: Skew | undefined;
  /** A value that a replay will not get again, such as `Math.random() at agent.ts:7`. */
  read(source: string): void;
  wrote(request: string): void;
}

export interface Skew {
  random: number;
  /** Milliseconds ahead. */
  time: number;
}

/** How many different skews there are for the passes after a crash. */
export const SKEWS: number = 8;

const HOUR: number = 3_600_000;
/** Rigged dice still differ a little from throw to throw, so that a loop for a new value ends. */
const JITTER: number = 1e-7;
const READING_METHODS: readonly string[] = ["GET", "HEAD", "OPTIONS"];

/** Before the crash the dice are at their lowest, and each step that runs takes an hour. */
export function skewBefore(stepsRun: number): Skew {
  return { random: 0, time: stepsRun * HOUR };
}

/**
 * After it they are at their highest, and it is next year, at an odd millisecond. Further skews
 * go down through the dice's range and round the week and the day.
 */
export function skewAfter(turn: number): Skew {
  const now = new Date();
  const later = new Date(now);
  // Field by field, so that no carry into the next day leaves one of the week out.
  later.setDate(now.getDate() + 400 + turn);
  later.setHours(
    (now.getHours() + 12 + 3 * turn) % 24,
    (now.getMinutes() + 1 + 7 * turn) % 60,
    (now.getSeconds() + 1 + 7 * turn) % 60,
  );
  return { random: 1 - JITTER - turn / SKEWS, time: later.getTime() - now.getTime() + 1 };
}

/** Replaces globals until it is restored. Only code that is run `within` it sees any change. */
export class Ambient {
  readonly #storage: AsyncLocalStorage<Surroundings | undefined> = new AsyncLocalStorage();
  readonly #undo: (() => void)[] = [];

  constructor() {
    this.#replace(Math, "random", (random) => () => {
      const skew = this.#read("Math.random()");
      return skew ? skew.random + random() * JITTER : random();
    });

    this.#replace(globalThis, "Date", (Real) => {
      const time = (source: string): number => {
        const [skew, real] = [this.#read(source), Real.now()];
        return skew ? real - (real % 2) + skew.time : real;
      };
      const now = (): number => time("Date.now()");
      return new Proxy(Real, {
        construct: (target, args, newTarget) =>
          Reflect.construct(target, args.length > 0 ? args : [time("new Date()")], newTarget),
        get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
      });
    });

    this.#replace(globalThis, "fetch", (send) => (input, init) => {
      const request = input instanceof Request ? input : { url: `${input}`, method: "GET" };
      const method = (init?.method ?? request.method).toUpperCase();
      if (!READING_METHODS.includes(method)) {
        this.current?.wrote(`${method} ${request.url.split("?")[0]}${callSite()}`);
      }
      return send(input, init);
    });
  }

  /** Undefined in a step, in the runtime and in the test. */
  get current(): Surroundings | undefined {
    const surroundings = this.#storage.getStore();
    return surroundings?.isOver ? undefined : surroundings;
  }

  within<T>(surroundings: Surroundings | undefined, code: () => T): T {
    return this.#storage.run(surroundings, code);
  }

  restore(): void {
    for (const undo of this.#undo) undo();
    this.#storage.disable();
  }

  #read(source: string): Skew | undefined {
    const { current } = this;
    current?.read(source + callSite());
    return current?.skew;
  }

  #replace<Owner, Key extends keyof Owner>(
    owner: Owner,
    key: Key,
    wrap: (real: Owner[Key]) => Owner[Key],
  ): void {
    const real = owner[key];
    const replacement = wrap(real);
    owner[key] = replacement;
    // If another has been put on top since, ours stays under it and passes every call on.
    this.#undo.push(() => {
      if (owner[key] === replacement) owner[key] = real;
    });
  }
}

/** The nearest frame that is not in this file. */
function callSite(): string {
  const frames = (new Error().stack ?? "").split("\n").slice(1);
  const place = frames.find((frame) => !/crash[\\/]ambient\./.test(frame))?.match(/[^\s(]+:\d+/);
  return place ? ` at ${place[0]}` : "";
}
