/** What a loop over a handle is given. */

import type { LonghaulError } from "../protocol/errors.ts";
import type { Artifact, Message, StreamResponse, TaskStatus } from "../protocol/types.ts";
import type { Question } from "./result.ts";

/** The first update of a task is always one of these. */
export interface StatusUpdate {
  type: "status";
  status: TaskStatus;
  /** The text of the status message: progress, a question, or the reason for an ending. */
  text: string;
  question?: Question;
  /** The ids of unfinished artifacts that the agent took back as it ended. */
  withdrawn: string[];
  event: StreamResponse;
}

export interface ArtifactUpdate {
  type: "artifact";
  /** Its parts are only those that are new. */
  artifact: Artifact;
  text: string;
  /** What was shown of this artifact so far is void, and this takes its place. */
  replaced: boolean;
  event: StreamResponse;
}

export interface MessageUpdate {
  type: "message";
  message: Message;
  text: string;
  event: StreamResponse;
}

/** How the task is being followed has changed. While reconnecting, the handle may be behind. */
export interface ConnectionUpdate {
  type: "connection";
  state: "streaming" | "polling" | "reconnecting";
  error?: LonghaulError;
  event?: undefined;
}

/** The agent did something odd, and the client carried on. */
export interface WarningUpdate {
  type: "warning";
  code: "unknown-target" | "after-last-chunk" | "gap";
  text: string;
  event?: undefined;
}

export type Notice = ConnectionUpdate | WarningUpdate;

/** The `event`s, in order, are a valid A2A stream that folds into the task. */
export type Update = StatusUpdate | ArtifactUpdate | MessageUpdate | Notice;
