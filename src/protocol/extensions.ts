/** What Longhaul adds to A2A: extension URIs, and the keys it writes into `metadata`. */

import type { Message, Metadata } from "./types.ts";

/** SubscribeToTask resumes after `Last-Event-ID` instead of starting with a snapshot. */
export const REPLAY_EXTENSION: string = "urn:longhaul:replay";

/** A repeated send is the same send. */
export const DEDUPLICATION_EXTENSION: string = "urn:longhaul:deduplication";

/** On a question, holds its `QuestionInfo`. On an answer, holds the name of the question. */
export const QUESTION_KEY: string = "urn:longhaul:question";

/** On a status update: the caller's message that answered a question. */
export const ANSWER_KEY: string = "urn:longhaul:answer";

/** On a final status update: artifacts that were never sealed are withheld. */
export const DISCARD_KEY: string = "urn:longhaul:discard";

/** On a snapshot: the events after the subscriber's cursor could not be replayed. */
export const GAP_KEY: string = "urn:longhaul:gap";

/** Names the skills that stop for a person's approval. */
export const APPROVAL_EXTENSION: string = "urn:longhaul:approval";

/** On a gateway's status update: whether the agent behind it answered with a "task" or a "message". */
export const OUTCOME_KEY: string = "urn:longhaul:outcome";

/** What the server deletes, and when. A server that deletes nothing does not declare it. */
export const RETENTION_EXTENSION: string = "urn:longhaul:retention";

/** Webhook posts are signed. Its `params.jwksUrl` says where the keys are. */
export const WEBHOOKS_EXTENSION: string = "urn:longhaul:webhooks";

/** On a posted update that stands for several events: the generation of the post before it. */
export const FOLLOWS_KEY: string = "urn:longhaul:follows";

/** On a large file part that is sent as a link: its `FileInfo`. */
export const FILE_KEY: string = "urn:longhaul:file";

export interface FileInfo {
  size: number;
  /** In hex. */
  sha256: string;
}

export interface QuestionInfo {
  name: string;
  expiresAt: string;
  /** JSON Schema of the answer, where the agent's schema can be written as one. */
  schema?: Metadata;
  /** The queue that it has been escalated to. */
  queue?: string;
}

/** The number of an event in its task's log, or of the last event in a snapshot. */
export function generationOf(holder: { metadata?: Metadata }): number | undefined {
  const generation = holder.metadata?.generation;
  return typeof generation === "number" ? generation : undefined;
}

export function questionOf(message: Message | undefined): QuestionInfo | undefined {
  const question = message?.metadata?.[QUESTION_KEY] as QuestionInfo | null | undefined;
  return typeof question?.name === "string" ? question : undefined;
}
