/** What a task records so that a later run can pick up where this one stopped. */

import type { Message, Metadata } from "../protocol/types.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Store } from "../store/store.ts";
import type { Vault } from "./vault.ts";

export type Operation =
  "step" | "sleep" | "ask" | "authorize" | "artifact" | "conversation" | "delegate";

export interface RecordedError {
  name: string;
  message: string;
  code?: string | number;
  stack?: string;
}

/** How an operation ended. */
export type Settlement = { operation: Operation; name: string; usage?: Usage } & (
  | { kind: "value"; value?: string; artifacts?: string[] }
  | { kind: "error"; error: RecordedError }
  | { kind: "answer"; message: Message; value?: string }
  /** `secret` is filled in from the vault on reading, and is never stored here. */
  | { kind: "secret"; form: "credential" | "message"; secret?: string }
  | { kind: "expired"; reason: string }
);

/** An operation that is under way has to wait. */
export type Delay =
  | { kind: "timer"; name: string; until: number }
  | {
      kind: "retry";
      name: string;
      until: number;
      attempt: number;
      error: RecordedError;
      usage?: Usage;
    };

export type Checkpoint =
  | Settlement
  | Delay
  | { kind: "progress" }
  /** An open question was passed to a queue. */
  | { kind: "escalated"; name: string; queue: string }
  /** All that a delegated task has used so far. */
  | { kind: "spent"; childId: string; usage: Usage }
  /** For a handler that is not an agent, in a form of its own. */
  | { kind: "note"; note: unknown }
  /** The metadata that came beside the first message. */
  | { kind: "request"; metadata: Metadata }
  /** The error behind a failed task, which its caller is not shown. */
  | { kind: "failure"; error: RecordedError };

export function secretPlace(taskId: string, name: string): string {
  return `${taskId}/${name}`;
}

/** The checkpoints committed by versions above `after` and up to `upTo`, with their secrets. */
export async function readCheckpoints(
  { store, vault }: { store: Store; vault: Vault },
  taskId: string,
  after: number,
  upTo: number,
): Promise<Checkpoint[]> {
  const rows = await store.log.checkpoints(taskId, after, upTo);
  const checkpoints = rows.flatMap((row) => JSON.parse(row.payload) as Checkpoint[]);

  const references = checkpoints.filter((checkpoint) => checkpoint.kind === "secret");
  if (references.length > 0) {
    const sealed = new Map((await store.log.secrets(taskId)).map((row) => [row.name, row.sealed]));
    for (const reference of references) {
      // Missing only if the task has ended meanwhile, which deletes its secrets.
      const secret = sealed.get(reference.name);
      if (secret) reference.secret = vault.unseal(secretPlace(taskId, reference.name), secret);
    }
  }
  return checkpoints;
}
