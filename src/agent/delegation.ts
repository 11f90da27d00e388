/** `task.delegate` as an agent's author sees it. It is carried out by the layer above. */

import type { Duration } from "../protocol/duration.ts";
import { LonghaulError } from "../protocol/errors.ts";
import type { SharedLimit } from "../protocol/lineage.ts";
import type { Artifact, Metadata, Task } from "../protocol/types.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Content } from "./content.ts";
import type { InputFile } from "./input.ts";

/** How one try with one agent ended. */
export type Verdict =
  | "completed"
  /** It never accepted the message. */
  | "unreachable"
  /** It ended REJECTED, refused the message, or lacks the skill. */
  | "rejected"
  /** It ended FAILED, lost the task, or sent nonsense. */
  | "failed"
  /** It ran past the hop timeout, and confirmed that it had stopped. */
  | "timeout"
  /** Someone else cancelled it. */
  | "canceled"
  /** Nobody answered its question in time. */
  | "unanswered"
  /** It may or may not have the message. */
  | "unknown"
  /** It was told to stop, and has not confirmed that it did. */
  | "unconfirmed"
  | SharedLimit;

export interface DelegateOptions {
  /** Agents to try in turn, each a URL or a name from the option `remotes`. */
  to: string | string[];
  message: Content;
  /** Only agents whose card has a skill with this id or tag. */
  skill?: string;
  metadata?: Metadata;
  /** Continues a conversation that the first agent knows, such as an earlier result's `task.contextId`. */
  contextId?: string;
  /** For each try, not counting waits for a person. Default 1 h. */
  timeout?: Duration;
  /** The most that each try may cost. By default, what is left of this task's budget. */
  budget?: number;
  policy?: DelegationPolicy;
}

export interface DelegationPolicy {
  /** Tries of an agent that has not accepted the message. Default 3, within about 10 s. */
  connectTries?: number;
  /** How many more times to try an agent that failed. Default 1. */
  retries?: number;
  /** The pause before that. Default 2 s. */
  retryDelay?: Duration;
  /** What moves on to the next agent. Default all four; any other is thrown at once. */
  nextOn?: ("unreachable" | "rejected" | "failed" | "timeout")[];
  /** How long to wait for a cancel to be confirmed. Default 30 s. */
  cancelTimeout?: Duration;
  /** The longest that a question of the child's may wait, whatever the child allows. Default 24 h. */
  questionTimeout?: Duration;
  /** With no agent left, or in doubt: ask the caller whether to retry. False throws instead. */
  escalate?: boolean;
  /** How long that question may wait. Default 24 h. */
  escalationTimeout?: Duration;
}

export interface Delegated {
  /** The text of the artifacts, one to a line. */
  text: string;
  /** The data of the artifact named `result`, or else the first data part. */
  data: unknown;
  files: InputFile[];
  artifacts: Artifact[];
  /** With the other agent's own ids. Absent if it answered with a bare Message. */
  task?: Task;
  /** Which of `to` did the work. */
  agent: string;
  /** Absent if it reported none. */
  usage?: Usage;
}

export interface Try {
  agent: string;
  verdict: Verdict;
  reason: string;
  /** As far as it got. */
  task?: Task;
}

/** No agent did the work. Uncaught, it fails the task, and the caller is shown its message. */
export class DelegationError extends LonghaulError {
  override name: string = "DelegationError";
  /** How the last try ended. */
  readonly verdict: Verdict;
  readonly tries: readonly Try[];

  constructor(message: string, verdict: Verdict, tries: readonly Try[]) {
    super("DELEGATION_FAILED", message);
    this.verdict = verdict;
    this.tries = tries;
  }
}
