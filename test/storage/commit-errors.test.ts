/** Whether a commit that failed may have been applied, which a caller must be told. */

import { join } from "node:path";
import pg from "pg";
import { expect, test } from "vitest";
import { rethrowFromCommit } from "../../src/store/postgres/connection.ts";
import * as sqlite from "../../src/store/sqlite/failure.ts";
import { Thread } from "../../src/store/sqlite/thread.ts";
import { storeUnavailable } from "../../src/store/unavailable.ts";
import { tempDir } from "../support/temp.ts";

test.each([
  ["a log that could not be synced", { code: "58030", file: "xlog.c" }, true],
  ["a pooler that lost its server", { code: "08P01" }, true],
  ["a table that could not grow", { code: "53100", file: "md.c" }, false],
  ["a deadlock", { code: "40P01", file: "deadlock.c" }, false],
])("PostgreSQL: after %s", (_, fields, isOutcomeUnknown) => {
  const cause = Object.assign(new pg.DatabaseError("failed", 0, "error"), fields);
  expect(() => rethrowFromCommit(storeUnavailable(cause))).toThrow(
    expect.objectContaining({ code: "UNAVAILABLE", isOutcomeUnknown }),
  );
});

test.each([
  [{ code: "SQLITE_IOERR_FSYNC" }, true],
  [{ cause: "SQLITE_IOERR_FSYNC" }, true],
  [{ code: "SQLITE_IOERR_WRITE" }, false],
])("SQLite: after %j", (fields, isOutcomeUnknown) => {
  const error = Object.assign(new Error("disk I/O error"), fields);
  expect(() => sqlite.rethrowFromCommit(error)).toThrow(
    expect.objectContaining({ code: "UNAVAILABLE", isOutcomeUnknown }),
  );
});

test("SQLite: what a thread had when it died may have been applied, and nothing later", async () => {
  const thread = new Thread(join(tempDir(), "missing.db"));
  const write = () => thread.run({ batch: [], now: 0 });
  await expect(write()).rejects.toMatchObject({ code: "UNAVAILABLE", isOutcomeUnknown: true });
  await expect(write()).rejects.toMatchObject({ code: "UNAVAILABLE", isOutcomeUnknown: false });
});
