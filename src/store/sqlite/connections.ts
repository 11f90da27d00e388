import { closeSync, existsSync, fstatSync, openSync, statSync } from "node:fs";
import type { Database } from "better-sqlite3";
import { storeUnavailable } from "../unavailable.ts";
import { openFile, type SqliteFile } from "./file.ts";
import { Scanner } from "./scanner.ts";
import { Writer } from "./writer.ts";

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

interface Opening extends Connections, SqliteFile {
  readonly scanner: Scanner;
  readonly logPath: string;
  /** A descriptor of the log's index, which SQLite deletes with the log. */
  readonly index: number;
}

/**
 * Agents run in this process, and one that so much as reads the store's files makes the system drop
 * all of SQLite's locks on them. The next program to open the store then believes itself alone, and
 * as it leaves it moves the log into the file and deletes it. What we wrote to that log afterwards
 * would not outlive a crash, so the file is opened anew first.
 */
export class ServedFile implements Served {
  readonly #path: string;
  readonly #inode: number;
  #opening: Opening | undefined;
  #reopening: Promise<Opening> | undefined;
  #isClosed: boolean = false;

  constructor(path: string, prepare: (db: Database) => void) {
    this.#opening = connect(path, prepare);
    this.#path = pathOf(this.#opening.db);
    this.#inode = statSync(this.#path).ino;
  }

  use<Result>(work: (connections: Connections) => Promise<Result>): Promise<Result> {
    if (this.#isClosed) return Promise.reject(storeUnavailable(new Error("It has been closed")));
    const opening = this.#reopening ? undefined : this.#opening;
    if (opening && hasLog(opening)) return work(opening);

    this.#reopening ??= this.#reopen().finally(() => (this.#reopening = undefined));
    return this.#reopening.then(work, (error) => Promise.reject(storeUnavailable(error)));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#reopening?.catch(() => {});
    await this.#stopThreads();
    this.#disconnect();
  }

  async #reopen(): Promise<Opening> {
    if (statSync(this.#path).ino !== this.#inode)
      throw new Error(`${this.#path} has been replaced: restart the server`);

    await this.#stopThreads();
    if (this.#opening) emptyLog(this.#opening.db);
    this.#disconnect();
    this.#opening = connect(this.#path);
    return this.#opening;
  }

  async #stopThreads(): Promise<void> {
    await Promise.all([this.#opening?.scanner.close(), this.#opening?.writer.close()]);
  }

  #disconnect(): void {
    if (!this.#opening) return;
    this.#opening.close();
    // Last, for closing it drops the locks too.
    closeSync(this.#opening.index);
    this.#opening = undefined;
  }
}

function connect(given: string, prepare?: (db: Database) => void): Opening {
  const file = openFile(given, prepare);
  try {
    const path = pathOf(file.db);
    const writer = new Writer(file.db, path);
    const [logPath, index] = [`${path}-wal`, openSync(`${path}-shm`, "r")];
    return { ...file, writer, scanner: new Scanner(path), logPath, index };
  } catch (error) {
    // Or its lock would refuse the next try.
    file.close();
    throw error;
  }
}

/** Not a `stat` of the log itself: Linux would then have to sync its new time with each commit. */
function hasLog({ logPath, index }: Opening): boolean {
  return existsSync(logPath) && fstatSync(index).nlink > 0;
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
