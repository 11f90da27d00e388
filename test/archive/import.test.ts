/** What an import refuses, and that a refusal changes nothing. */

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { explain } from "../../src/protocol/errors.ts";
import { behindPgBouncer } from "../support/pgbouncer.ts";
import { spawnCli } from "../support/process.ts";
import { startServer } from "../support/server.ts";
import { freshPostgres, freshSqlite, TEST_SECRET } from "../support/stores.ts";
import { refusal } from "../support/wire.ts";
import { importChunks, importLines, rewritten, withExport } from "./exports.ts";
import { NO_SECRET, pathOf, rowsOf, STORES, scene, withTables } from "./scene.ts";

/** A store that a server has started on, with a key of its own, and that was never used. */
async function unusedStore(store) {
  await (
    await startServer(() => {}, { store, secret: "a secret of another store" })
  ).server.close();
  return store;
}

describe.each(STORES)("into %s", (_, fresh) => {
  test("a file that is cut short or damaged anywhere changes nothing, and the line is named", async () => {
    const { lines, store } = await withExport();
    const to = fresh();
    const empty = await rowsOf(to);

    for (const [place, line] of [...lines.entries()].slice(1)) {
      const before = lines.slice(0, place);
      const middle = line.length >> 1;
      const flipped = `${line.slice(0, middle)}~${line.slice(middle + 1)}`;
      for (const broken of [
        [...before, ""],
        [...before, line.slice(0, middle)],
        lines.with(place, flipped),
        [...lines.toSpliced(place, 1), ""],
      ]) {
        const { message } = await refusal(importLines(broken, to));
        expect(message).toMatch(new RegExp(`the file, line ${place + 1}: .*(cut short|damaged)`));
      }
    }
    expect(await rowsOf(to)).toEqual(empty);

    await importLines(lines, to);
    expect(await rowsOf(to)).toEqual(await rowsOf(store));
  });

  test("names and values in a file are checked against the store, and never run", async () => {
    const { lines } = await withExport();
    const to = fresh();
    const empty = await rowsOf(to);
    const table = lines.findIndex((line) => line.startsWith('{"table":"tasks"'));
    const columns = (change) => (entry) => ({ ...entry, columns: change(entry.columns) });
    const row = (change) => (entry) => ({ row: change(entry.row) });
    const sql = 'tasks"; DROP TABLE events; --\u001b[2J';

    for (const [place, change, problem] of [
      [0, (entry) => ({ ...entry, version: 2 }), "from a newer Longhaul"],
      [0, (entry) => ({ ...entry, storeFormat: 99 }), "format is 99"],
      [1, () => ({ row: [] }), "belongs to no table"],
      [1, () => ({ other: 1 }), "not one that an export has"],
      [table, (entry) => ({ ...entry, table: sql }), "DROP TABLE events; --?[2J"],
      [table, (entry) => ({ ...entry, table: "format" }), 'no table "format"'],
      [table, (entry) => ({ ...entry, table: "__proto__" }), 'no table "__proto__"'],
      [table, columns((names) => names.with(1, sql)), "tasks has no place for"],
      [table, columns((names) => names.with(1, "id")), 'no place for "id"'],
      [table, columns((names) => names.slice(1)), "tasks lacks id"],
      [table + 1, row((values) => values.slice(1)), "values, not"],
      [table + 1, row((values) => values.with(0, { a: 1 })), "id must hold text"],
      [lines.length - 1, ({ counts }) => ({ counts: { ...counts, tasks: 3 } }), "3 rows, not 2"],
    ]) {
      const { message } = await refusal(importLines(rewritten(lines, place, change), to));
      expect(message).toContain(`line ${place + 1}: `);
      expect(message).toContain(problem);
    }
    const repeated = rewritten(lines, table + 2, () => ({ row: JSON.parse(lines[table + 1]).row }));
    expect((await refusal(importLines(repeated, to))).message).toMatch(
      new RegExp(`lines ${table + 2} to ${table + 3}: .*unique`, "i"),
    );
    expect(await rowsOf(to)).toEqual(empty);
  });

  test("a store that holds data is refused", async () => {
    const [{ user }, to] = [await withExport(), fresh()];
    const row = { key: "k", kind: "reply", target_id: "r", created_at: 1 };
    await withTables(to, (db) => db.insertInto("sends").values(row).execute());
    const before = await rowsOf(to);

    expect(await user.fails(["import", "all.jsonl", "--store", to])).toContain(
      "already holds data",
    );
    expect(await rowsOf(to)).toEqual(before);
  });

  test("a store that was started and never used takes the export's key, once it is all in", async () => {
    const { lines, store } = await withExport();
    const to = await unusedStore(fresh());
    const before = await rowsOf(to);

    await refusal(importLines(lines.slice(0, -1), to));
    expect(await rowsOf(to)).toEqual(before);
    await importLines(lines, to);
    expect(await rowsOf(to)).toEqual(await rowsOf(store));
  });

  test("an import that is killed half-way can be run again", async () => {
    const { user, lines, store } = await withExport();
    const to = fresh();
    const importing = spawnCli(["import", "--store", to]);
    // Blank lines, more than a pipe holds: once they are written, the rows have been taken.
    const most = `${lines.slice(0, -1).join("\n")}${`\n${" ".repeat(1023)}`.repeat(2048)}`;
    await new Promise((resolve) => importing.child.stdin.write(most, resolve));
    expect((await importing.kill()).signal).toBe("SIGKILL");

    await user.succeeds(["import", "all.jsonl", "--store", to]);
    expect(await rowsOf(to)).toEqual(await rowsOf(store));
  });
});

test.each([
  ...STORES,
  ["PostgreSQL behind PgBouncer", async () => (await behindPgBouncer(freshPostgres())).url],
])("a server that is running on an empty %s store is noticed, and carries on", async (_, fresh) => {
  const [{ user }, to] = [await withExport(), await fresh()];
  const { wire } = await user.serve(to);

  expect(await user.fails(["import", "all.jsonl", "--store", to])).toMatch(/in use by .* server/);

  await wire.send("quick");
  expect((await wire.list()).totalSize).toBe(1);
});

test("a foreign file is named as one, and a refusal leaves no new SQLite file", async () => {
  const { text, lines, store } = await withExport();
  const to = freshSqlite();
  function* endless() {
    for (;;) yield "x".repeat(1024);
  }

  for (const [chunks, problem] of [
    [[], "line 1: the file is empty"],
    [['\n\n{"id":1}\n'], "line 3: this is not the start of a Longhaul export"],
    [endless(), "line 1: this is not the start"],
    [[gzipSync(text)], "uncompressed, and in UTF-8"],
    [[Buffer.from(`\ufeff${text}`, "utf16le")], "uncompressed, and in UTF-8"],
    [[readFileSync(pathOf(store))], "It is a database, such as a backup"],
    [[text.replace(/"keyRecord":"./, '"keyRecord":"~')], "line 1: the line is damaged"],
    [[text, text], `line ${lines.length + 1}: there is more after the end`],
  ]) {
    expect(explain(await refusal(importChunks(chunks, to)))).toContain(problem);
    expect(readdirSync(dirname(pathOf(to)))).toEqual([]);
  }
  expect(await scene().fails(["import", "none.jsonl"])).toMatch(/Cannot read none.jsonl: ENOENT/);
});

test.each([
  ["a byte order mark", (text) => [`\ufeff${text}`]],
  ["CRLF", (text) => [text.replaceAll("\n", "\r\n")]],
  ["blank lines", (text) => [`\n${text.replaceAll("\n", " \n\n")}\n`]],
  ["no last line break", (text) => [text.trimEnd()]],
  ["characters split between reads", (text) => [...Buffer.from(text)].map((b) => Buffer.of(b))],
])("a file with %s imports the same", async (_, save) => {
  const [{ text, store }, to] = [await withExport(), freshSqlite()];
  await importChunks(save(text), to);
  expect(await rowsOf(to)).toEqual(await rowsOf(store));
});

test("a wrong or missing key stops it with the cause, before a store is made", async () => {
  const { user } = await withExport();
  writeFileSync(user.file("other.key"), "not-this-one\n");
  const command = ["import", "all.jsonl"];

  const said = [
    await user.fails(command, NO_SECRET),
    await user.fails(command, { LONGHAUL_SECRET: "not-this-one" }),
    await user.fails([...command, "--key-file", "other.key"]),
    await user.fails([...command, "--key-file", "not-this-one"]),
  ];

  expect(said).toEqual([
    expect.stringMatching(/needs the key of its store. Set LONGHAUL_SECRET .* --key-file/),
    expect.stringContaining("LONGHAUL_SECRET is not the key of the exported store"),
    expect.stringContaining("other.key is not the key of the exported store"),
    expect.stringContaining("no file where --key-file points"),
  ]);
  expect(said.join()).not.toContain("not-this-one");
  expect(readdirSync(user.cwd).sort()).toEqual(["all.jsonl", "other.key"]);
});

test("a key file beside the new store is used if it is the key, and kept if it is not", async () => {
  const { user } = await withExport();
  writeFileSync(user.file("a.db.key"), `\ufeff${TEST_SECRET}\r\n`);
  writeFileSync(user.file("b.db.key"), "another\n");

  await user.succeeds(["import", "all.jsonl", "--store", "sqlite:a.db"], NO_SECRET);
  const command = ["import", "all.jsonl", "--store", "sqlite:b.db", "--key-file", "a.db.key"];
  expect(await user.fails(command)).toContain("b.db.key already holds another key");
  expect(readFileSync(user.file("b.db.key"), "utf8")).toBe("another\n");
});
