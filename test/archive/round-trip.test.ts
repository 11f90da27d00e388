/** Whatever tables and columns a store has, their rows come through. */

import { randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { exportToFile } from "../../src/archive/export.ts";
import { importStore } from "../../src/archive/import.ts";
import { ExportReader } from "../../src/archive/reader.ts";
import { parseLocation } from "../../src/store/location.ts";
import { MiB } from "../support/bytes.ts";
import { freshPostgres, freshSqlite } from "../support/stores.ts";
import { rowsOf, STORES, scene, withTables } from "./scene.ts";

const AWKWARD = `'"\\ \\u0000 $1 ? {a,b} NULL \t\r\n\u2028\u2029\ufeff é 語 🚚 `;

function sample({ name, dataType, isNullable }, n) {
  // A row with a holder is a lease, which is changed on purpose.
  if (isNullable && (n % 2 === 1 || name === "holder")) return null;
  if (/^(blob|bytea)$/i.test(dataType)) return randomBytes(n);
  if (/^(real|float8)$/i.test(dataType)) return n + 0.1;
  if (/^int/i.test(dataType)) return (name.endsWith("_at") ? Date.now() : name.length) + n;
  return `${AWKWARD}${name} ${n} `;
}

function fillEveryTable(store, count) {
  return withTables(store, async (db, tables) => {
    for (const { name, columns } of tables) {
      const rows = Array.from({ length: count }, (_, n) =>
        Object.fromEntries(columns.map((column) => [column.name, sample(column, n)])),
      );
      await db.insertInto(name).values(rows).execute();
    }
  });
}

async function move(from, to) {
  const file = scene().file("all.jsonl");
  await exportToFile(parseLocation(from), file);
  await importStore(new ExportReader(createReadStream(file), file), parseLocation(to), {});
}

test("every row of every table survives SQLite, PostgreSQL, PostgreSQL and SQLite again", async () => {
  const stores = [freshSqlite(), freshPostgres(), freshPostgres(), freshSqlite()];
  // More than one batch of tasks.
  await fillEveryTable(stores[0], 500);
  const original = await rowsOf(stores[0]);
  expect(Object.keys(original)).toEqual(expect.arrayContaining(["tasks", "blob_pieces"]));
  expect(new Set(Object.values(original).map((rows) => rows.length))).toEqual(new Set([500]));

  for (const [place, store] of stores.slice(1).entries()) {
    await move(stores[place], store);
    expect(await rowsOf(store)).toEqual(original);
  }
});

describe.each(STORES)("on %s", (_, fresh) => {
  test("a table that is added later is copied too, and its leases are released", async () => {
    const [from, to] = [fresh(), fresh()];
    for (const store of [from, to]) {
      await withTables(store, (db) =>
        db.schema
          .createTable("order")
          .addColumn("select", "text")
          .addColumn("holder", "text")
          .addColumn("due_at", "bigint")
          .execute(),
      );
    }
    const later = Date.now() + 3_600_000;
    const waiting = { select: "waiting", holder: null, due_at: later };
    const rows = [{ select: "held", holder: "a node", due_at: later }, waiting];
    await withTables(from, (db) => db.insertInto("order").values(rows).execute());

    await move(from, to);

    const found = await withTables(to, (db) =>
      db.selectFrom("order").selectAll().orderBy("select").execute(),
    );
    expect(found).toMatchObject([{ select: "held", holder: null }, waiting]);
    expect(found[0].due_at).toBeLessThanOrEqual(Date.now());
  });

  test("rows of many megabytes go out and in with a heap that could not hold them all", async () => {
    const [user, from, to] = [scene(), fresh(), fresh()];
    const [count, payload] = [20, "x".repeat(8 * MiB)];
    await withTables(from, async (db) => {
      for (let version = 0; version < count; version++) {
        const row = { task_id: "big", version, created_at: 0, payload };
        await db.insertInto("checkpoints").values(row).execute();
      }
    });

    const smallHeap = { NODE_OPTIONS: "--max-old-space-size=120" };
    await user.succeeds(["export", "big.jsonl", "--store", from], smallHeap);
    await user.succeeds(["import", "big.jsonl", "--store", to], smallHeap);

    const { total } = await withTables(to, (db) =>
      db.selectFrom("checkpoints").select(sql`sum(length(payload))`.as("total")).executeTakeFirst(),
    );
    expect(total).toBe(count * payload.length);
  });
});

test("each command says that files in S3 stay where they are", async () => {
  const [user, from, to] = [scene(), freshSqlite(), freshSqlite()];
  await fillEveryTable(from, 3);
  await withTables(from, (db) =>
    db.updateTable("blobs").set({ shelf: sql`iif(sha256 is null, 'database', 's3')` }).execute(),
  );

  for (const command of [
    ["backup", "copy.db", "--store", from],
    ["export", "all.jsonl", "--store", from],
    ["import", "all.jsonl", "--store", to],
  ]) {
    expect((await user.succeeds(command)).stderr).toContain("Files in S3 (2) were not copied");
  }
});
