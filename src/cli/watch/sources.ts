import { type Dirent, readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";

/** The search for source files stops here, in case it was begun in a home folder. */
const MAX_FOLDERS: number = 500;

/**
 * The files that a server was loaded from. They are polled by name, so it does not matter how an
 * editor saves, and it works on a mounted volume.
 */
export class Sources {
  readonly #folders: string[];
  /** When each file last changed, as far as is known. */
  readonly #imported: Map<string, number> = new Map();
  #nearby: Map<string, number> | undefined;
  #isStale: boolean = false;

  constructor(folders: string[]) {
    this.#folders = folders.map((folder) => resolve(folder));
  }

  /** Files that were read at some time after `since`. */
  add(files: string[], since: number): void {
    for (const file of files.map((each) => resolve(each))) {
      if (!this.#imported.has(file)) this.#imported.set(file, this.#firstSight(file, since));
    }
  }

  /** After a failure, the cure may be in a file that never loaded, or that does not exist yet. */
  widen(since: number): void {
    this.#nearby = new Map();
    for (const file of sourcesIn(this.#folders)) {
      // A running agent may write JSON, so that is no sign of a save that was missed.
      const isCode = !file.endsWith(".json");
      this.#nearby.set(file, isCode ? this.#firstSight(file, since) : changedAt(file));
    }
  }

  narrow(): void {
    this.#nearby = undefined;
  }

  /** Since this was last asked. */
  haveChanged(): boolean {
    this.#poll(this.#imported, this.#imported.keys());
    if (this.#nearby) this.#poll(this.#nearby, sourcesIn(this.#folders));

    const isStale = this.#isStale;
    this.#isStale = false;
    return isStale;
  }

  #poll(known: Map<string, number>, files: Iterable<string>): void {
    for (const file of files) {
      const time = changedAt(file);
      if (time !== known.get(file)) this.#isStale = true;
      known.set(file, time);
    }
  }

  #firstSight(file: string, since: number): number {
    const time = changedAt(file);
    // It may have been saved again after it was read.
    if (time > since && time <= Date.now() + 1) this.#isStale = true;
    return time;
  }
}

/** Not `mtime`, which a file keeps when it is moved into place. 0 if there is no such file. */
function changedAt(file: string): number {
  try {
    return statSync(file).ctimeMs;
  } catch {
    return 0;
  }
}

function* sourcesIn(roots: string[]): Generator<string> {
  const folders = new Set(roots);
  for (const folder of folders) {
    for (const entry of entriesOf(folder)) {
      if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
      const path = join(folder, entry.name);
      if (entry.isDirectory() && folders.size < MAX_FOLDERS) folders.add(path);
      else if (/\.([cm]?[jt]sx?|json)$/.test(entry.name)) yield path;
    }
  }
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
