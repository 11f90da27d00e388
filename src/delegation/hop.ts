/**
 * What a parent and the mirror of its child tell each other. A hop is one try with one agent.
 * The parent creates the mirror with an intent and sends it instructions; the mirror sends reports.
 */

import type { Verdict } from "../agent/delegation.ts";
import type { Message, Metadata, Part, Task } from "../protocol/types.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Queue } from "../store/leases.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";

/** No served agent can have this name, so no caller can reach a mirror. */
export const MIRRORS: Queue = { agent: "@remote", revision: "" };

/** In a mirror's metadata: its `RemoteInfo`. */
export const REMOTE_KEY: string = "urn:longhaul:remote";

export interface RemoteInfo {
  /** The other agent: its configured name, or its address without any secret. */
  agent: string;
  /** The operation of the parent that this is a try of. */
  operation?: string;
  taskId?: string;
  contextId?: string;
  verdict?: Verdict;
  /** Set once the child has been told to stop. */
  cancel?: { by: string; reason: string; isConfirmed: boolean };
}

/** What came beside a caller's message, and goes on with it. */
export interface Forwarded {
  metadata?: Metadata;
  acceptedOutputModes?: string[];
  /** Those that the caller activated. */
  extensions?: string[];
}

export interface Intent {
  kind: "intent";
  /** As the agent's code gave it, sealed if it is a URL: it may hold a password. */
  target: { name: string } | { sealedUrl: string };
  label: string;
  operation: string;
  /** What the parent calls this hop. */
  hop: string;
  skill?: string;
  contextId?: string;
  request?: Forwarded;
  /** The child's artifacts and progress go into the parent's log, and not the mirror's. */
  passesThrough?: boolean;
  /** See `Errand`. */
  observes?: boolean;
  follows?: string;
  timeout: number;
  budget?: number;
  /** Then it is woken to hear of each cost. */
  parentHasBudget: boolean;
  deadlineAt?: number;
  connectTries: number;
  cancelTimeout: number;
  questionTimeout: number;
}

export interface Pause {
  kind: "paused";
  operation: "ask" | "authorize";
  prompt: Part[];
  jsonSchema?: Metadata;
  timeout: number;
}

export interface End {
  kind: "ended";
  verdict: Verdict;
  reason: string;
  task?: Task;
  /** The task's status is the child's own last word, and not our account of it. */
  isOwnEnding?: boolean;
  /** The answer, if it was a bare Message. */
  message?: Message;
  usage?: Usage;
}

/** `resumed`: the child has left its pause without our answer. */
export type Report = Pause | { kind: "resumed" } | End;

export interface Answer {
  kind: "answer";
  /** The number of the report that it answers. */
  report: number;
  content: { message: Message } | Sealed;
}

/** An answer that is read from the parent's vault, by its name. */
export interface Sealed {
  secret: string;
  form: "credential" | "message";
}

export interface Stop {
  kind: "stop";
  by: string;
  reason: string;
  /** What the hop has come to, if the child confirms. */
  verdict: Verdict;
}

export type Instruction = Answer | Stop;

export function reportName(hop: string, report: number): string {
  return `${hop}/report-${report}`;
}

export function note<Entry extends { kind: string }>(content: Entry): Checkpoint {
  return { kind: "note", note: content };
}
