/**
 * Writes a store of today's format for each database, as a crash would leave it. Run it once for a
 * new format, and keep the older files: RECORD_FORMAT=1 npx vitest run test/formats
 */

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { query } from "../support/postgres.ts";
import { program } from "../support/programs.ts";
import { freshSqlite, POSTGRES_URL } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText } from "../support/wire.ts";
import { KINDS, MESSAGE_ID, serveScene } from "./scene.ts";

const STATES = {
  ended: "COMPLETED",
  asking: "INPUT_REQUIRED",
  authorizing: "AUTH_REQUIRED",
  delegating: "INPUT_REQUIRED",
};

async function fill(store) {
  const { wire, posts } = await serveScene(store, { isRecording: true });
  const taskPushNotificationConfig = { url: "https://hooks.example/kept", token: "its token" };
  const ids = {};
  for (const kind of KINDS) {
    const configuration = { returnImmediately: true, taskPushNotificationConfig };
    ids[kind] = (await wire.send(kind, { messageId: MESSAGE_ID }, configuration)).id;
    if (STATES[kind]) await wire.until(ids[kind], STATES[kind]);
  }
  await expect.poll(async () => artifactText(await wire.get(ids.running), "text")).toBe("whole");
  await wire.until(ids.sleeping, "WORKING");
  await expect.poll(() => posts.length).toBeGreaterThan(KINDS.length);
}

function keep(name, bytes) {
  writeFileSync(new URL(`${name}.gz`, import.meta.url), gzipSync(bytes, { level: 9 }));
}

test("SQLite", async () => {
  const store = freshSqlite();
  await fill(store);
  const copy = join(tempDir(), "copy.db");
  const db = new Sqlite(store.slice("sqlite:".length), { readonly: true });
  db.prepare("VACUUM INTO ?").run(copy);
  keep(`${db.pragma("user_version", { simple: true })}.db`, readFileSync(copy));
  db.close();
});

test("PostgreSQL", async () => {
  await fill(`${POSTGRES_URL}?schema=kept`);
  const flags = ["--schema=kept", "--inserts", "--no-owner", "--no-privileges", POSTGRES_URL];
  const dump = execFileSync(join(await program("initdb"), "../pg_dump"), flags).toString();
  const [{ version }] = await query(POSTGRES_URL, "SELECT version FROM kept.format");
  // Without the lines that only psql reads.
  keep(`${version}.sql`, dump.replace(/^\\.*$/gm, ""));
});
