/** The far side of a `Keeper`. It lives exactly as long as its channel to the server. */

import Sqlite, { type Database } from "better-sqlite3";
import { type Lock, shareLock } from "./lock.ts";

// These reach all of a service's processes, and the server still needs its locks as it shuts down.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});

const path: string = process.argv[2] as string;
const lock: Lock = shareLock(path);
// Having read once, a connection shows others that the log is in use, and holds up no checkpoint.
const db: Database = new Sqlite(path, { readonly: true }).exec("PRAGMA user_version");

process.on("disconnect", () => {
  db.close();
  lock.release();
});
process.send?.("holding");
