import pg from "pg";

export interface Postgres {
  version: string;
  createDatabase(): Promise<string>;
  stop(): Promise<void>;
}

interface Support {
  startPostgres(): Promise<Omit<Postgres, "version"> & { url: string }>;
}

/** The tests' server, provided that its commits really reach the disk. */
export async function startPostgres(): Promise<Postgres> {
  // By URL, which keeps the loosely typed test code out of this package's type check.
  const support = new URL("../../test/support/postgres.ts", import.meta.url);
  const server = await ((await import(support.href)) as Support).startPostgres();

  const client = new pg.Client(server.url);
  await client.connect();
  const show = async (name: string): Promise<string> =>
    (await client.query(`SHOW ${name}`)).rows[0][name];
  const version = (await show("server_version")).replace(/ .*/, "");
  const isDurable = (await show("fsync")) === "on" && (await show("synchronous_commit")) === "on";
  await client.end();

  if (isDurable) return { ...server, version };
  await server.stop();
  throw new Error("PostgreSQL must run with fsync and synchronous_commit on");
}
