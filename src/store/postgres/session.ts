/** What a server's or a role's own settings could spoil. */

import type { ClientBase } from "pg";
import { LonghaulError } from "../../protocol/errors.ts";
import type { PostgresLocation } from "../location.ts";

/** Lifts every timeout, for one transaction so that it holds behind PgBouncer. The last came with version 17. */
export const UNHURRIED: string = `SELECT set_config(name, '0', true) FROM pg_settings WHERE name IN
  ('statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout')`;

/**
 * A statement that waits for a lock does not notice that its node has given up and hung up, so
 * retries would use up the server's connections. Some systems cannot check, and do without. A server
 * that is too old to know the setting is refused later, for its version.
 */
const NOTICE_HANG_UPS: string = `DO $$ BEGIN SET client_connection_check_interval = '1s';
  EXCEPTION WHEN invalid_parameter_value OR undefined_object THEN NULL; END $$`;

interface Session {
  isStandby: boolean;
  isolation: string;
}

/** For each new connection, since after a failover the same address leads to another server. */
export async function checkSession(client: ClientBase, { name }: PostgresLocation): Promise<void> {
  await client.query(NOTICE_HANG_UPS);
  const { rows } = await client.query(`SELECT pg_is_in_recovery() AS "isStandby",
    current_setting('default_transaction_isolation') AS isolation`);
  const { isStandby, isolation } = rows[0] as Session;

  // It would give callers a task as it was before what they have been told.
  if (isStandby) {
    throw new LonghaulError("STORE_UNUSABLE", `${name} is a standby`, {
      hint: "Point the store URL at the primary",
    });
  }
  // A commit that waited for a task's lock must see what was done under it, such as a webhook
  // going idle. A session's own setting would not pass PgBouncer, so it is not just overridden.
  if (!isolation.startsWith("read ")) {
    throw new LonghaulError("STORE_UNUSABLE", `${name} isolates transactions as ${isolation}`, {
      hint: "Run ALTER ROLE name SET default_transaction_isolation = 'read committed' for the role in the store URL",
    });
  }
}
