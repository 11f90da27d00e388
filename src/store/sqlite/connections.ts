import { closeSync, fstatSync, openSync, realpathSync, statSync } from "node:fs";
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
  /** A descriptor of the log's index, which SQLite deletes just before the log. */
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
    const file = openFile(path, prepare);
    this.#path = realpathSync(path);
    this.#inode = statSync(path).ino;
    this.#opening = this.#connect(file);
  }

  use<Result>(work: (connections: Connections) => Promise<Result>): Promise<Result> {
    if (this.#isClosed) return Promise.reject(storeUnavailable(new Error("It has been closed")));
    const opening = this.#reopening ? undefined : this.#opening;
    if (opening && fstatSync(opening.index).nlink > 0) return work(opening);

    this.#reopening ??= this.#reopen().finally(() => (this.#reopening = undefined));
    return this.#reopening.then(work, (error) => Promise.reject(storeUnavailable(error)));
  }

  async close(): Promise<void> {
    await this.#reopening?.catch(() => {});
    await this.#stopThreads();
    this.#isClosed = true;
    this.#disconnect();
  }

  async #reopen(): Promise<Opening> {
    if (statSync(this.#path).ino !== this.#inode)
      throw new Error(`${this.#path} has been replaced: restart the server`);

    await this.#stopThreads();
    // A batch that was under way as the log went is still in it.
    this.#opening?.db.pragma("wal_checkpoint");
    this.#disconnect();
    this.#opening = this.#connect(openFile(this.#path));
    return this.#opening;
  }

  #connect(file: SqliteFile): Opening {
    const path = this.#path;
    const index = openSync(`${path}-shm`, "r");
    return { ...file, index, writer: new Writer(file.db, path), scanner: new Scanner(path) };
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
