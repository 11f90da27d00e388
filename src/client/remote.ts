import type { Calls } from "./calls.ts";
import type { Settings } from "./options.ts";

/** What sending and following need to know of an agent. */
export interface Remote {
  readonly url: string;
  readonly calls: Calls;
  readonly settings: Settings;
  /** What the card says, until the agent shows otherwise. */
  streams: boolean;
  /** A task may be subscribed to, beyond the stream of its send. */
  readonly subscribes: boolean;
  /** It numbers its events, and can resume a stream after one. */
  readonly replays: boolean;
  /** It takes a repeated send for the same send. */
  readonly deduplicates: boolean;
}
