import { describeDuration } from "../protocol/duration.ts";
import {
  ClientError,
  hasCode,
  invalidResponse,
  isTransient,
  RemoteError,
  retryAfterOf,
} from "./errors.ts";
import type { Settings } from "./options.ts";
import { costOfTry, jittered } from "./retry.ts";

/** After this many streams in a row that bring nothing, something on the way is spoiling them. */
const MAX_BARREN_STREAMS: number = 3;
/** How many polls are made before a stream is tried again. */
const POLLING_SPELL: number = 20;

/** One stream from its opening to its end, or one poll. */
export interface Round {
  kind: "stream" | "poll";
  /** It should have begun with a snapshot, as opposed to resuming after a cursor. */
  owesSnapshot: boolean;
  /** The most that came of it. */
  brought: "nothing" | "heartbeats" | "old news" | "news";
  duration: number;
  error?: unknown;
}

/** Decides how a task is looked at next, when, and whether to give up. It does no I/O. */
export class Pace {
  readonly #settings: Settings;
  #pollsLeft: number;
  #barrenStreams: number = 0;
  #quietRounds: number = 0;
  /** Rises with each refusal for load, and falls with each answer. */
  #strain: number = 0;
  /** Time spent failing. Summed round by round, so a laptop's sleep adds little to it. */
  #outage: number = 0;

  constructor(settings: Settings, streams: boolean) {
    this.#settings = settings;
    this.#pollsLeft = streams ? 0 : Infinity;
  }

  get next(): Round["kind"] {
    // GetTask has the last word before giving up.
    return this.#pollsLeft > 0 || this.#outage >= this.#settings.giveUpAfter ? "poll" : "stream";
  }

  /** The pause before the next round. Throws if there is to be none. */
  after(round: Round, isStateKnown: boolean): number {
    const { kind, error, brought, owesSnapshot, duration } = round;
    if (kind === "stream" && this.#turnsToPolling(round)) return 0;
    if (error !== undefined && !isTransient(error)) throw error;

    if (kind === "poll") this.#afterPoll(round);
    else this.#afterStream(round);
    this.#quietRounds = brought === "news" ? 0 : this.#quietRounds + 1;
    this.#strain = error instanceof RemoteError ? this.#strain + 1 : Math.max(0, this.#strain - 1);

    const delay = this.#delay(round) + retryAfterOf(error);
    const { giveUpAfter, idleTimeout } = this.#settings;
    // A replay of a quiet task has only heartbeats to bring.
    const hasHeld = brought === "heartbeats" && !owesSnapshot && duration > idleTimeout;
    const hasAnswered = brought === "news" || brought === "old news" || hasHeld;
    if (hasAnswered && isStateKnown) this.#outage = 0;
    else
      this.#outage += delay + (brought === "heartbeats" ? 0 : costOfTry(duration, this.#settings));

    if (retryAfterOf(error) > giveUpAfter) throw error;
    if (kind === "poll" && this.#outage >= giveUpAfter) throw givingUp(error, giveUpAfter);
    return delay;
  }

  /** A refused stream may mean that the task has ended, or that there are no streams (§3.1.6). */
  #turnsToPolling({ error, brought, owesSnapshot }: Round): boolean {
    const isFirstEvent = brought === "nothing" || brought === "heartbeats";
    const isHugeSnapshot = hasCode(error, "RESPONSE_TOO_LARGE") && owesSnapshot && isFirstEvent;
    if (isHugeSnapshot || hasCode(error, "UNSUPPORTED_OPERATION", "METHOD_NOT_FOUND")) {
      this.#pollsLeft = Infinity;
    } else if (error instanceof RemoteError && (!isTransient(error) || error.status === 500)) {
      // A 500 may be the agent's streaming alone that is broken.
      this.#pollsLeft = POLLING_SPELL;
    }
    return this.#pollsLeft > 0;
  }

  #afterStream({ error, brought, owesSnapshot }: Round): void {
    // These are faults of the agent as a whole, and a poll would meet them too.
    if (error instanceof RemoteError || hasCode(error, "UNREACHABLE", "CREDENTIALS_FAILED")) return;

    const isBarren = brought === "nothing" || (brought === "heartbeats" && owesSnapshot);
    // Silence is what a buffering proxy looks like, and each try of it is slow.
    const weight = hasCode(error, "NO_RESPONSE") ? MAX_BARREN_STREAMS : 1;
    this.#barrenStreams = isBarren ? this.#barrenStreams + weight : 0;
    if (this.#barrenStreams >= MAX_BARREN_STREAMS) this.#pollsLeft = POLLING_SPELL;
  }

  #afterPoll({ error }: Round): void {
    this.#pollsLeft = Math.max(0, this.#pollsLeft - 1);
    // Polls fail too, so streams were not the trouble.
    if (error && !(error instanceof RemoteError) && this.#pollsLeft < Infinity) {
      this.#pollsLeft = this.#barrenStreams = 0;
    }
  }

  #delay({ kind, duration, error }: Round): number {
    const { retryDelay, pollInterval, maxDelay } = this.#settings;
    if (kind === "stream") {
      // A stream that lasted has done its waiting already.
      return Math.max(0, jittered(retryDelay * 2 ** this.#quietRounds, this.#settings) - duration);
    }

    const interval = pollInterval * 1.5 ** this.#quietRounds * 2 ** this.#strain;
    // An agent that is slow to answer is left alone for at least as long.
    const rest = error ? 0 : Math.min(duration, maxDelay);
    return Math.max(
      jittered(interval, { ...this.#settings, maxDelay: Math.max(maxDelay, pollInterval) }),
      rest,
    );
  }
}

function givingUp(cause: unknown, patience: number): ClientError {
  const time = describeDuration(patience);
  if (!(cause instanceof Error)) return invalidResponse(`the task's state was unknown for ${time}`);
  return new ClientError("UNREACHABLE", `Gave up on the agent after ${time}: ${cause.message}`, {
    hint: "The task was not cancelled; attach to it again when the agent is back",
    cause,
  });
}
