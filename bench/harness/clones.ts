/**
 * Fills a stopped SQLite store with copies of tasks that a real server made. The tables, columns
 * and indexes are read from the file, so this knows little of the schema.
 */

import { randomUUID } from "node:crypto";
import Sqlite, { type Database } from "better-sqlite3";
import type { Task } from "longhaul";

/** Between the ages of one copy and the next. A million then span 14 h, so none is due to be swept. */
const SPACING_MS: number = 50;
/** The columns by which a row belongs to a task, in any table but `tasks`. */
const OWNERS: readonly string[] = ["task_id", "target_id"];
const FUTURE_TIMES: readonly string[] = ["due_at", "deadline_at"];

interface Column {
  name: string;
  type: string;
  pk: number;
}

export function openStore(store: string, options?: Sqlite.Options): Database {
  return new Sqlite(store.slice("sqlite:".length), { fileMustExist: true, ...options });
}

/** Each copy has its own id, context and age. Gives their ids, oldest first. */
export function cloneTasks(
  store: string,
  copies: number,
  originalOf: (index: number) => Task,
): string[] {
  const db = openStore(store);
  db.pragma("journal_mode = MEMORY");
  db.pragma("synchronous = OFF");
  db.pragma("cache_size = -500000");

  const ids = db.transaction(() => {
    const ids = planCopies(db, copies, originalOf);
    // Building an index once is several times quicker than keeping it up.
    const indexes = schema(db, "index");
    for (const { name } of indexes) db.exec(`DROP INDEX ${name}`);
    for (const { name } of schema(db, "table")) copyRows(db, name);
    for (const { sql } of indexes) db.exec(sql);
    return ids;
  })();

  db.pragma("journal_mode = WAL");
  db.close();
  return ids;
}

/** Every copy of a task that sleeps wakes at `time` instead, as if it had asked to. */
export function moveTimers(store: string, original: Task, time: number): void {
  const db = openStore(store);
  const was = db.prepare("SELECT due_at FROM tasks WHERE id = ?").pluck().get(original.id);
  db.prepare("UPDATE tasks SET due_at = ? WHERE due_at = ?").run(time, was);
  db.prepare("UPDATE checkpoints SET payload = replace(payload, ?, ?)").run(`${was}`, `${time}`);
  db.close();
}

function planCopies(db: Database, copies: number, originalOf: (index: number) => Task): string[] {
  db.exec("CREATE TEMP TABLE copies (old_id, old_context, new_id, new_context, age)");
  const insert = db.prepare("INSERT INTO copies VALUES (?, ?, ?, ?, ?)");
  const now = Date.now();

  return Array.from({ length: copies }, (_, index) => {
    const { id, contextId } = originalOf(index);
    const age = (copies - index) * SPACING_MS;
    const newId = timeOrderedId(now - age);
    insert.run(id, contextId, newId, timeOrderedId(now - age), age);
    return newId;
  });
}

function copyRows(db: Database, table: string): void {
  const columns = db.pragma(`table_info(${table})`) as Column[];
  const names = columns.map(({ name }) => name);
  const owner = table === "tasks" ? "id" : names.find((name) => OWNERS.includes(name));
  if (!owner) return;

  const isOwnerInKey = columns.some(({ name, pk }) => pk && name === owner);
  const values = columns.map((column) =>
    column.pk && !isOwnerInKey ? freshKey(column) : copiedValue(column),
  );
  db.exec(`
    CREATE TEMP TABLE originals AS SELECT * FROM ${table} WHERE ${owner} IN (SELECT old_id FROM copies);
    INSERT INTO ${table} (${names}) SELECT ${values}
      FROM copies CROSS JOIN originals AS o ON o.${owner} = old_id;
    DROP TABLE originals;
  `);
}

function copiedValue({ name, type }: Column): string {
  const value = `o.${name}`;
  if (type === "TEXT")
    return `replace(replace(${value}, old_id, new_id), old_context, new_context)`;
  const isPastTime = name.endsWith("_at") && !FUTURE_TIMES.includes(name);
  return isPastTime ? `iif(${value} > 0, ${value} - age, ${value})` : value;
}

/** As random and as long as the original's, or left for SQLite to number. */
function freshKey({ name, type }: Column): string {
  if (type === "INTEGER") return "NULL";
  const length = `length(o.${name})`;
  return type === "BLOB"
    ? `randomblob(${length})`
    : `substr(lower(hex(randomblob(${length}))), 1, ${length})`;
}

function schema(db: Database, type: "table" | "index"): { name: string; sql: string }[] {
  const query = "SELECT name, sql FROM sqlite_schema WHERE type = ? AND name NOT LIKE 'sqlite%'";
  return db.prepare<[string], { name: string; sql: string }>(query).all(type);
}

/** In the form of the server's own, so that the copies lie in an index as real tasks would. */
function timeOrderedId(time: number): string {
  const stamp = time.toString(16).padStart(12, "0").replace(/^.{8}/, "$&-");
  return `${stamp}-7${randomUUID().slice(-21)}`;
}
