import { LonghaulError } from "../protocol/errors.ts";
import type { Database } from "./database.ts";

export type Kind = "text" | "integer" | "real" | "bytes";

/** Each table's columns, with the kind of value that each holds. */
export type Tables = Map<string, Map<string, Kind>>;

/** The SQL types whose values mean the same in both databases. */
const KINDS: Readonly<Record<string, Kind>> = {
  text: "text",
  smallint: "integer",
  integer: "integer",
  bigint: "integer",
  real: "real",
  "double precision": "real",
  blob: "bytes",
  bytea: "bytes",
};

/** Asked of the database, so that a new table or column cannot be left behind. */
export async function tablesOf(database: Database): Promise<Tables> {
  const tables: Tables = new Map();
  for (const [table, column, type] of (await database.columns()) as [string, string, string][]) {
    const kind = KINDS[type];
    if (!kind) {
      const problem = `${database.name} has a column ${table}.${column} of type ${type}`;
      throw new LonghaulError("STORE_UNUSABLE", `${problem}, which an export cannot hold`, {
        hint: "Keep other programs' tables out of the store",
      });
    }
    tables.set(table, (tables.get(table) ?? new Map()).set(column, kind));
  }
  return tables;
}

export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function toJson(value: unknown): unknown {
  return Buffer.isBuffer(value) ? value.toString("base64") : value;
}

/** Undefined if a column of this kind cannot hold the value. */
export function fromJson(value: unknown, kind: Kind): unknown {
  if (value === null) return null;
  if (kind === "integer") return Number.isInteger(value) ? value : undefined;
  if (kind === "real") return typeof value === "number" ? value : undefined;
  if (typeof value !== "string") return undefined;
  return kind === "bytes" ? Buffer.from(value, "base64") : value;
}
