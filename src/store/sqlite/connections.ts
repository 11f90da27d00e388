import { statSync } from "node:fs";
import type { Database } from "better-sqlite3";
import { storeUnavailable } from "../unavailable.ts";
import { openFile, type SqliteFile } from "./file.ts";
import { Keeper } from "./keeper.ts";
import { Scanner } from "./scanner.ts";
import { Wal } from "./wal.ts";
import { Writer } from "./writer.ts";

/** On Windows a lock belongs to a handle, so no agent can drop it. */
const NEEDS_KEEPER: boolean = process.platform !== "win32";

/** The wait after a keeper could not start. It doubles each time, for the cause may be lasting. */
const FIRST_RETRY_MS: number = 500;

export interface Connections {
  readonly writer: Writer;
  readonly scanner?: Scanner;
}

/** A server's hold on its database. */
export interface Served {
  use<Result>(work: (connections: Connections) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

export function serveMemory(): Served {
  const { db, close } = openFile(undefined);
  const connections = { writer: new Writer(db, undefined) };
  return { use: (work) => work(connections), close: async () => close() };
}

export async function serveFile(path: string, prepare: (db: Database) => void): Promise<Served> {
  return new ServedFile(await connect(path, prepare));
}

interface Opening extends Connections, SqliteFile {
  readonly path: string;
  readonly inode: number;
  readonly scanner: Scanner;
  readonly keeper: Keeper | undefined;
  readonly wal: Wal;
}

/**
 * Opens the file anew if its log has been deleted, since what we wrote to that would not outlive a
 * crash, or if it has no keeper. One cannot join an open file: if our locks had been dropped, it
 * would believe itself alone and reset the log's index under us.
 */
class ServedFile implements Served {
  readonly #path: string;
  readonly #inode: number;
  #opening: Opening | undefined;
  #reopening: Promise<void> | undefined;
  #isClosed: boolean = false;
  #retryMs: number = FIRST_RETRY_MS;
  #retryAt: number = Infinity;

  constructor(opening: Opening) {
    this.#adopt(opening);
    this.#path = opening.path;
    this.#inode = opening.inode;
  }

  use<Result>(work: (connections: Connections) => Promise<Result>): Promise<Result> {
    if (this.#isClosed) return Promise.reject(storeUnavailable(new Error("It has been closed")));
    const opening = this.#reopening ? undefined : this.#opening;
    if (opening?.wal.isInPlace && !this.#wantsKeeper(opening)) return work(opening);

    this.#reopening ??= this.#reopen().finally(() => (this.#reopening = undefined));
    return this.#reopening.then(
      // That took time, in which the log may have gone again.
      () => this.use(work),
      (error) => Promise.reject(storeUnavailable(error)),
    );
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#reopening?.catch(() => {});
    await this.#stopThreads();
    await this.#disconnect();
  }

  #adopt(opening: Opening): void {
    this.#opening = opening;
    if (NEEDS_KEEPER) this.#retryAt = performance.now() + this.#retryMs;
    this.#retryMs = opening.keeper ? FIRST_RETRY_MS : 2 * this.#retryMs;
  }

  #wantsKeeper({ keeper }: Opening): boolean {
    return keeper?.hasExited ?? performance.now() > this.#retryAt;
  }

  async #reopen(): Promise<void> {
    if (statSync(this.#path).ino !== this.#inode)
      throw new Error(`${this.#path} has been replaced: restart the server`);

    await this.#stopThreads();
    if (this.#opening && !this.#opening.wal.isInPlace) emptyLog(this.#opening.db);
    await this.#disconnect();
    this.#adopt(await connect(this.#path));
  }

  async #stopThreads(): Promise<void> {
    await Promise.all([this.#opening?.scanner.close(), this.#opening?.writer.close()]);
  }

  async #disconnect(): Promise<void> {
    const opening = this.#opening;
    if (!opening) return;
    this.#opening = undefined;
    // First, for only the last connection tidies the log away.
    await opening.keeper?.close();
    opening.close();
  }
}

async function connect(given: string, prepare?: (db: Database) => void): Promise<Opening> {
  const file = openFile(given, prepare);
  try {
    const path = pathOf(file.db);
    return {
      ...file,
      path,
      inode: statSync(path).ino,
      writer: new Writer(file.db, path),
      scanner: new Scanner(path),
      wal: new Wal(path),
      keeper: NEEDS_KEEPER ? await keep(path) : undefined,
    };
  } catch (error) {
    // Or its lock would refuse the next try.
    file.close();
    throw error;
  }
}

function keep(path: string): Promise<Keeper | undefined> {
  return Keeper.start(path).catch((error: Error) => {
    process.emitWarning(
      `Cannot start the process that keeps the locks of ${path}: ${error.message}. ` +
        "Until it starts, they are dropped if this process reads the store's files.",
    );
    return undefined;
  });
}

/** The absolute path that the log is named after. SQLite follows a link on Unix, and not on Windows. */
function pathOf(db: Database): string {
  return db.prepare("SELECT file FROM pragma_database_list").pluck().get() as string;
}

/** What is only in a deleted log goes when it is closed. This does not wait for a reader, which may take long. */
function emptyLog(db: Database): void {
  db.pragma("busy_timeout = 0");
  if (db.pragma("wal_checkpoint(TRUNCATE)", { simple: true }) !== 0)
    throw new Error(`The log of ${db.name} has been deleted, and another program is reading it`);
}
