import type { Kysely, RawBuilder } from "kysely";
import type { Commit, Outcome } from "./commit.ts";
import type { Tables } from "./rows.ts";

/** Tells the other nodes of a shared store which tasks have changed. Any hint may be lost. */
export interface Hints {
  announce(taskId: string): void;
  listen(onChange: (taskId: string) => void): void;
}

/**
 * What one database does in its own way. An adapter holds SQL and no task rule. An error that
 * may pass, such as a lost connection, is thrown as the protocol error `UNAVAILABLE`.
 */
export interface Adapter {
  /** For the queries that read the same on every database. Each runs on its own, never in a transaction. */
  readonly db: Kysely<Tables>;
  /** In place of `db`, for a read that may walk many rows, if `db` would hold up other work. */
  scanner?(): Kysely<Tables>;
  /** Present where other processes write to the store too. */
  readonly hints?: Hints;
  /** The database's time, where that is not this process's own. */
  readonly time?: () => number;

  /**
   * Applies a batch in one durable transaction and gives an outcome for each commit, in order.
   * A batch names each task at most once. If it throws, all of it or none of it was applied.
   */
  commit(batch: readonly Commit[]): Promise<Outcome[]>;

  /** The time that leases are measured by. */
  now(): RawBuilder<number>;
  /** A condition that always holds, and makes its statement as durable as a commit. */
  durably(): RawBuilder<boolean>;
  /** `column` is one of `values`, however many there are. */
  isAnyOf(column: string, values: readonly string[]): RawBuilder<boolean>;
  /** The text as it is stored, in UTF-8. */
  bytesOf(text: RawBuilder<string>): RawBuilder<Uint8Array>;
  /** Ends a SELECT so that it locks its rows, waiting for or skipping those that are locked. */
  locking(mode: "wait" | "skip"): RawBuilder<unknown>;

  close(): Promise<void>;
}
