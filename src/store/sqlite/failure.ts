import { storeUnavailable } from "../unavailable.ts";

/**
 * SQLite's fixed words for FULL, IOERR, BUSY, CANTOPEN, READONLY, PROTOCOL and NOMEM, which say
 * nothing against the statement. Unlike its codes, they survive the trip from the writer's thread.
 */
const PASSING: ReadonlySet<string> = new Set([
  "database or disk is full",
  "disk I/O error",
  "database is locked",
  "unable to open database file",
  "attempt to write a readonly database",
  "locking protocol",
  "out of memory",
]);

export function isPassing(error: unknown): boolean {
  return PASSING.has((error as Error).message);
}

/** Throws trouble with the disk as an outage, which callers retry and running tasks wait out. */
export function rethrow(error: unknown): never {
  throw isPassing(error) ? storeUnavailable(error) : error;
}

/** Met once the batch is in the log. It is rolled back, but a crash before the next one brings it back. */
const AFTER_WRITING: RegExp = /^SQLITE_IOERR_(FSYNC|SHM)/;

/** Also says whether the batch may have been applied. From the thread, the code comes as the cause. */
export function rethrowFromCommit(error: NodeJS.ErrnoException): never {
  if (AFTER_WRITING.test(String(error.code ?? error.cause))) throw storeUnavailable(error, true);
  rethrow(error);
}
