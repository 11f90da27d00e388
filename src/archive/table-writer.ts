import type { Database } from "./database.ts";
import type { ExportReader } from "./reader.ts";
import { fromJson, type Kind, quoted, type Tables } from "./tables.ts";

/** PostgreSQL takes 65,535 in a statement. */
const BATCH_VALUES: number = 10_000;
const BATCH_LENGTH: number = 4 * 1024 * 1024;

export const SAME_VERSION: string = "Export and import with the same version of Longhaul";

/** Inserts the rows of one table in batches. A name from the file is used only if the store has it. */
export class TableWriter {
  readonly #database: Database;
  readonly #reader: ExportReader;
  readonly #into: string;
  readonly #columns: { name: string; kind: Kind }[];
  #rows: unknown[][] = [];
  #length: number = 0;
  #lines: [first: number, last: number] = [0, 0];

  constructor(
    database: Database,
    tables: Tables,
    reader: ExportReader,
    { table, columns }: { table: string; columns: string[] },
  ) {
    const kinds = tables.get(table);
    if (!kinds) throw reader.fault(`the store has no table ${shown(table)}`, SAME_VERSION);

    const missing = new Map(kinds);
    this.#columns = columns.map((name) => {
      const kind = missing.get(name);
      if (!kind) throw reader.fault(`${table} has no place for ${shown(name)}`, SAME_VERSION);
      missing.delete(name);
      return { name, kind };
    });
    if (missing.size > 0) {
      throw reader.fault(`${table} lacks ${[...missing.keys()].join(", ")}`, SAME_VERSION);
    }
    this.#database = database;
    this.#reader = reader;
    this.#into = `${quoted(table)} (${columns.map(quoted)})`;
  }

  /** Takes the row that was read last. */
  async add(row: unknown[]): Promise<void> {
    const { line, length } = this.#reader;
    this.#lines = [this.#rows.length === 0 ? line : this.#lines[0], line];
    this.#rows.push(this.#decode(row));
    this.#length += length;
    if (this.#length >= BATCH_LENGTH || this.#rows.length * row.length >= BATCH_VALUES) {
      await this.flush();
    }
  }

  async flush(): Promise<void> {
    if (this.#rows.length === 0) return;
    try {
      await this.#database.insert(this.#into, this.#rows);
    } catch (error) {
      const problem = `${this.#database.name} did not take the rows: ${(error as Error).message}`;
      throw this.#reader.fault(problem, "Nothing was imported", this.#lines);
    }
    this.#rows = [];
    this.#length = 0;
  }

  #decode(row: unknown[]): unknown[] {
    if (row.length !== this.#columns.length) {
      throw this.#reader.fault(`the row has ${row.length} values, not ${this.#columns.length}`);
    }
    return this.#columns.map(({ name, kind }, place) => {
      const value = fromJson(row[place], kind);
      if (value === undefined) throw this.#reader.fault(`${name} must hold ${kind}`);
      return value;
    });
  }
}

/** A name from the file, made fit for a terminal. */
function shown(name: string): string {
  return `"${name.slice(0, 64).replace(/[^ -~]/g, "?")}"`;
}
