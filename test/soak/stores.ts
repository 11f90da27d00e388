/** Each kind of store that a soak can run on, with what could build up in it. */

import { statSync } from "node:fs";
import { join } from "node:path";
import { query, startPostgres } from "../support/postgres.ts";

function sqlite(folder) {
  const path = join(folder, "tasks.db");
  return {
    url: `sqlite:${path}`,
    sample: () => ({ wal: statSync(`${path}-wal`).size, file: statSync(path).size }),
    stop: async () => {},
  };
}

/** Its WAL is not watched: the server's own settings decide how large that grows. */
async function postgres() {
  const { url, stop } = await startPostgres();
  const gauges = `SELECT count(*)::integer AS connections,
      coalesce(extract(epoch FROM max(now() - xact_start)), 0)::float AS transaction,
      pg_database_size(current_database())::float AS file
    FROM pg_stat_activity WHERE application_name = 'longhaul'`;
  return { url, sample: async () => (await query(url, gauges))[0], stop };
}

export const STORES = { sqlite, postgres };
