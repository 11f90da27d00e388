import { LonghaulError } from "../protocol/errors.ts";
import { copySqlite } from "../store/sqlite/archive.ts";
import {
  type Contents,
  contentsOf,
  keyRecordOf,
  type LastingLocation,
  noStore,
  readStore,
} from "./database.ts";
import { isKeyOf, readKeyFile } from "./key.ts";
import { createFile, createKeyFile, refuseExisting } from "./new-file.ts";

/** Copies a SQLite store to `path`, and its key file too if it has one that opens it. */
export async function backUp(
  location: LastingLocation,
  path: string,
  keyFileOf: (databasePath: string) => string,
): Promise<Contents & { hasKey: boolean }> {
  if (location.kind !== "sqlite") {
    throw new LonghaulError("INVALID_STORE", "`longhaul backup` copies SQLite stores only", {
      hint: "For PostgreSQL, use `longhaul export` or pg_dump",
    });
  }
  return createFile(path, async (_, draft) => {
    // SQLite would replay a journal that another database left there into the copy.
    for (const other of [keyFileOf(path), `${path}-wal`, `${path}-journal`]) refuseExisting(other);
    if (!(await copySqlite(location.path, draft))) throw noStore(location);

    const { record, ...contents } = await readStore({ ...location, path: draft }, async (copy) => ({
      ...(await contentsOf(copy)),
      record: await keyRecordOf(copy),
    }));
    const secret = readKeyFile(keyFileOf(location.path));
    const hasKey = secret !== undefined && isKeyOf(record, secret);
    // First, so that a backup is never there without its key.
    if (hasKey) await createKeyFile(keyFileOf(path), secret);
    return { ...contents, hasKey };
  });
}
