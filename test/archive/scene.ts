import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { sql } from "kysely";
import { expect } from "vitest";
import { parseLocation } from "../../src/store/location.ts";
import { openAdapter } from "../../src/store/open.ts";
import { runCli, spawnServer } from "../support/process.ts";
import { freshPostgres, freshSqlite } from "../support/stores.ts";
import { tablesOf } from "../support/tables.ts";
import { tempDir } from "../support/temp.ts";

const AGENT = fileURLToPath(new URL("agent.mjs", import.meta.url));

export const STORES = [
  ["SQLite", freshSqlite],
  ["PostgreSQL", freshPostgres],
];

export const NO_SECRET = { LONGHAUL_SECRET: undefined };

export const pathOf = (store) => parseLocation(store).path;

/** A user's folder, and the commands that they run in it. */
export function scene() {
  const cwd = tempDir();
  const journal = join(cwd, "journal");
  const run = (args, env) => runCli(args, { cwd, env });

  return {
    cwd,
    file: (name) => join(cwd, name),
    serve: (store, env, args = []) =>
      spawnServer([AGENT, "--store", store, ...args], { cwd, env: { JOURNAL: journal, ...env } }),
    stepsOf: ({ id }) =>
      (existsSync(journal) ? readFileSync(journal, "utf8").split("\n") : [])
        .filter((line) => line.startsWith(id))
        .map((line) => line.split(" ")[1]),

    async succeeds(args, env) {
      const result = await run(args, env);
      expect(result.code, result.stderr).toBe(0);
      return result;
    },
    /** Gives the one line that it printed. */
    async fails(args, env) {
      const { code, stdout, stderr } = await run(args, env);
      expect({ code, stdout }, stderr).toEqual({ code: 1, stdout: "" });
      expect(stderr).toMatch(/^longhaul: .*\n$/);
      return stderr;
    },
  };
}

/** Opens a store as a server would. */
export async function withTables(store, work) {
  const location = parseLocation(store);
  const adapter = await openAdapter(location, Date.now);
  const plain = adapter.db.withoutPlugins();
  const db = location.schema ? plain.withSchema(location.schema) : plain;
  try {
    const all = await tablesOf(plain, location.schema);
    const tables = all.filter(({ name }) => !["format", "tallies"].includes(name));
    return await work(db, tables);
  } finally {
    await adapter.close();
  }
}

/** Every row of every table, in an order that is the same in both databases. */
export function rowsOf(store) {
  return withTables(store, async (db, tables) => {
    const found = {};
    for (const { name, columns } of tables) {
      const names = columns.map((column) => column.name).sort();
      const rows = await db
        .selectFrom(name)
        .select(names.map((column) => sql.ref(column).as(column)))
        .execute();
      found[name] = rows.map((row) => JSON.stringify(row)).sort();
    }
    return found;
  });
}
