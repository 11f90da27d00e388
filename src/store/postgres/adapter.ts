import { CamelCasePlugin, Kysely, PostgresDialect, type PostgresPool, sql } from "kysely";
import type { Adapter } from "../adapter.ts";
import type { PostgresLocation } from "../location.ts";
import type { Tables } from "../rows.ts";
import { DatabaseClock } from "./clock.ts";
import { commitBatch, commitFunction, DURABLY, NOW } from "./commit.ts";
import { createPool, rethrowFromCommit, withClient } from "./connection.ts";
import { Notifications } from "./hints.ts";
import { migrate } from "./migrations.ts";
import { checkSession } from "./session.ts";

export async function openPostgres(location: PostgresLocation): Promise<Adapter> {
  const { schema } = location;
  const commit = commitFunction(schema);
  await withClient(location, async (client) => {
    await checkSession(client, location);
    await migrate(client, location, commit);
    await client.query("COMMIT");
  });

  const { run, close } = createPool(location);
  const clock = new DatabaseClock(run);
  await clock.start().catch((error) => close().then(() => Promise.reject(error)));
  const hints = new Notifications(location, run);
  // Kysely never holds a connection: each of its statements goes through the pool by itself.
  const client = { query: run, release: (): void => {} };
  const pool = { connect: async () => client, end: close } as unknown as PostgresPool;

  return {
    db: new Kysely<Tables>({
      dialect: new PostgresDialect({ pool }),
      plugins: [new CamelCasePlugin()],
    }).withSchema(schema),
    hints,
    time: clock.now,
    commit: (batch) =>
      commitBatch(run, `"${schema}".${commit.name}`, batch).catch(rethrowFromCommit),
    now: () => sql.raw(NOW),
    durably: () => sql.raw(DURABLY),
    isAnyOf: (column, values) => sql`${sql.ref(column)} = any(${values})`,
    bytesOf: (text) => sql`convert_to(${text}, current_setting('server_encoding'))`,
    locking: (mode) => (mode === "skip" ? sql`for update skip locked` : sql`for update`),
    async close() {
      clock.stop();
      await hints.close();
      await close();
    },
  };
}
