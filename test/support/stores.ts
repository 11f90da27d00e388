import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { inject, TestRunner } from "vitest";
import { tempDir } from "./temp.ts";

export const TEST_SECRET = "a secret for tests";

/** Undefined where PostgreSQL could not be installed. */
export const POSTGRES_URL = inject("postgresUrl");

/** The suites in the `postgres` project run a second time, with this true. */
export const ON_POSTGRES = process.env.TEST_STORE === "postgres";

/** The URL of an empty store of the kind under test. */
export async function freshStore() {
  return ON_POSTGRES ? freshPostgres() : freshSqlite();
}

export function freshSqlite() {
  return `sqlite:${join(tempDir(), "tasks.db")}`;
}

/** A schema of its own on the shared server. Without a server, the test is skipped. */
export function freshPostgres() {
  if (!POSTGRES_URL) TestRunner.getCurrentTest().context.skip("PostgreSQL is not installed");
  return `${POSTGRES_URL}?schema=test_${randomBytes(6).toString("hex")}`;
}
