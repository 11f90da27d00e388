import type { Client } from "pg";
import { LonghaulError } from "../../protocol/errors.ts";
import { refuseNewerFormat } from "../format.ts";
import type { PostgresLocation } from "../location.ts";
import { TALLY_SPANS } from "../rows.ts";
import type { CommitFunction } from "./commit.ts";
import { UNHURRIED } from "./session.ts";

/** The `format` table holds the number of these that a schema has had. A released one is never edited. */
const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE format (version integer NOT NULL);
  INSERT INTO format VALUES (0);

  -- Ids sort by their bytes: it is faster, and it is the order in which commits lock them.
  CREATE TABLE tasks (
    id text COLLATE "C" PRIMARY KEY,
    agent text COLLATE "C" NOT NULL,
    revision text COLLATE "C" NOT NULL,
    owner text COLLATE "C" NOT NULL,
    network text COLLATE "C",
    caller text NOT NULL,
    context_id text COLLATE "C" NOT NULL,
    created_at bigint NOT NULL,
    deadline_at bigint,
    partial_artifacts text NOT NULL,
    state text COLLATE "C" NOT NULL,
    status_at bigint NOT NULL,
    question text,
    generation bigint NOT NULL,
    version bigint NOT NULL,
    written bigint NOT NULL,
    holder text,
    epoch bigint NOT NULL,
    claimed_at bigint NOT NULL,
    due_at bigint,
    crashes integer NOT NULL,
    lifetime bigint NOT NULL,
    parent_id text COLLATE "C",
    trace text,
    sent_at bigint NOT NULL,
    received_at bigint NOT NULL,
    has_webhooks integer NOT NULL DEFAULT 0,
    has_children integer NOT NULL,
    cost double precision,
    recoveries text
  ) WITH (fillfactor = 85, autovacuum_vacuum_scale_factor = 0.02);
  CREATE INDEX tasks_by_time ON tasks (owner, agent, status_at, id);
  CREATE INDEX tasks_by_state ON tasks (owner, agent, state, status_at, id);
  CREATE INDEX tasks_by_context ON tasks (context_id, status_at, id);
  CREATE INDEX tasks_recent ON tasks (status_at, id);
  CREATE INDEX tasks_due ON tasks (agent, revision, due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX tasks_crashed ON tasks (agent, revision, due_at)
    WHERE due_at IS NOT NULL AND crashes > 0;
  CREATE INDEX tasks_unstarted ON tasks (agent, revision, due_at)
    WHERE due_at IS NOT NULL AND state = 'TASK_STATE_SUBMITTED';
  CREATE INDEX tasks_by_network ON tasks (agent, network)
    WHERE network IS NOT NULL AND due_at IS NOT NULL;
  CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
  CREATE INDEX tasks_orphaning ON tasks (id) WHERE has_children = 1 AND due_at IS NULL;
  CREATE INDEX tasks_ended ON tasks (agent, status_at, id) WHERE due_at IS NULL;
  CREATE INDEX tasks_deadline ON tasks (deadline_at)
    WHERE deadline_at IS NOT NULL AND due_at IS NOT NULL;

  -- Counted when asked for: rows that kept the counts would make every node's commits take turns.
  CREATE VIEW tallies AS
    SELECT span, owner, agent, state, status_at, (parent_id IS NOT NULL)::integer AS is_child, 1 AS tasks
    FROM tasks, (VALUES (${TALLY_SPANS.join("), (")})) AS spans (span);

  CREATE TABLE events (
    task_id text COLLATE "C" NOT NULL,
    generation bigint NOT NULL,
    artifacts_only integer NOT NULL,
    size integer NOT NULL,
    payload text NOT NULL,
    PRIMARY KEY (task_id, generation)
  );
  -- A row of chunks compresses tenfold, and the default method would be most of its cost.
  DO $$ BEGIN
    ALTER TABLE events ALTER payload SET COMPRESSION lz4;
  EXCEPTION WHEN feature_not_supported THEN NULL;
  END $$;

  CREATE TABLE checkpoints (
    task_id text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    created_at bigint NOT NULL,
    payload text NOT NULL,
    PRIMARY KEY (task_id, version)
  );

  CREATE TABLE secrets (
    task_id text COLLATE "C" NOT NULL,
    name text NOT NULL,
    sealed text NOT NULL,
    PRIMARY KEY (task_id, name)
  );

  CREATE TABLE webhooks (
    task_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    origin text COLLATE "C" NOT NULL,
    sealed text NOT NULL,
    traceparent text,
    created_at bigint NOT NULL,
    version bigint NOT NULL,
    delivered bigint NOT NULL,
    horizon bigint NOT NULL,
    holder text,
    due_at bigint,
    failures integer NOT NULL,
    failing_since bigint,
    gave_up_at bigint,
    proven text,
    attempts text NOT NULL,
    PRIMARY KEY (task_id, id)
  ) WITH (autovacuum_vacuum_scale_factor = 0.02);
  CREATE INDEX webhooks_due ON webhooks (agent, origin, due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX webhooks_given_up ON webhooks (task_id, id) WHERE gave_up_at IS NOT NULL;

  CREATE TABLE actions (
    task_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    created_at bigint NOT NULL,
    action text NOT NULL,
    operator text NOT NULL,
    detail text,
    PRIMARY KEY (task_id, id)
  );

  CREATE TABLE sends (
    key text COLLATE "C" PRIMARY KEY,
    kind text NOT NULL,
    target_id text COLLATE "C" NOT NULL,
    created_at bigint NOT NULL
  );
  CREATE INDEX sends_by_age ON sends (created_at);

  CREATE TABLE replies (
    id text COLLATE "C" PRIMARY KEY,
    agent text COLLATE "C" NOT NULL,
    owner text COLLATE "C" NOT NULL,
    context_id text COLLATE "C" NOT NULL,
    created_at bigint NOT NULL,
    payload text NOT NULL
  );
  CREATE INDEX replies_by_context ON replies (context_id);
  CREATE INDEX replies_by_age ON replies (agent, created_at);

  CREATE TABLE blobs (
    id text COLLATE "C" PRIMARY KEY,
    owner_id text COLLATE "C" NOT NULL,
    label text NOT NULL,
    shelf text NOT NULL,
    piece_bytes integer NOT NULL,
    size bigint NOT NULL,
    sha256 text,
    check_at bigint
  );
  CREATE INDEX blobs_by_owner ON blobs (owner_id);
  CREATE INDEX blobs_to_check ON blobs (check_at) WHERE check_at IS NOT NULL;

  CREATE TABLE blob_pieces (
    blob_id text COLLATE "C" NOT NULL,
    place integer NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (blob_id, place)
  );
  -- Most large files are compressed already.
  ALTER TABLE blob_pieces ALTER bytes SET STORAGE EXTERNAL;

  CREATE TABLE removed_tasks (id text COLLATE "C" PRIMARY KEY, parent_id text COLLATE "C");

  -- Triggers, not foreign keys, which every commit would pay for. A file that has lost its hash is
  -- neither served nor kept, even for a later task with the same id.
  CREATE FUNCTION remove_belongings() RETURNS trigger LANGUAGE plpgsql
    SET search_path FROM CURRENT SET enable_seqscan = off AS $$
  BEGIN
    IF TG_TABLE_NAME = 'tasks' THEN
      INSERT INTO removed_tasks VALUES (old.id, old.parent_id);
      DELETE FROM webhooks WHERE task_id = old.id;
      DELETE FROM actions WHERE task_id = old.id;
    END IF;
    UPDATE blobs SET check_at = 0, sha256 = NULL WHERE owner_id = old.id;
    RETURN NULL;
  END $$;
  CREATE TRIGGER task_removed AFTER DELETE ON tasks
    FOR EACH ROW EXECUTE FUNCTION remove_belongings();
  CREATE TRIGGER reply_removed AFTER DELETE ON replies
    FOR EACH ROW EXECUTE FUNCTION remove_belongings();

  CREATE TABLE settings (name text PRIMARY KEY, value text NOT NULL);
  `,
];

const OLDEST_SERVER: number = 14;

interface Found {
  server: number;
  encoding: string;
  hasSchema: boolean;
  hasFormat: boolean;
  hasCommit: boolean;
}

/** Brings the schema up to date, in a transaction for the caller to commit. Nodes that start together take turns. */
export async function migrate(
  client: Client,
  location: PostgresLocation,
  commit: CommitFunction,
): Promise<void> {
  const schema = client.escapeIdentifier(location.schema);
  // Read committed, so that a node which waited for the lock sees what the one before it made.
  await client.query(`BEGIN ISOLATION LEVEL READ COMMITTED; ${UNHURRIED};
    SET LOCAL idle_in_transaction_session_timeout = '30s';
    SELECT pg_advisory_xact_lock(hashtext('longhaul'), hashtext('${location.schema}'))`);

  const found = await inspect(client, location, commit);
  // Asked first, because IF NOT EXISTS still needs the right to create.
  if (!found.hasSchema) await client.query(`CREATE SCHEMA ${schema}`);
  await client.query(`SET LOCAL search_path = ${schema}`);

  const version: number = found.hasFormat
    ? (await client.query("SELECT version FROM format")).rows[0].version
    : 0;
  refuseNewerFormat(location.name, version, MIGRATIONS.length);
  for (const migration of MIGRATIONS.slice(version)) {
    await client.query(`${migration}; UPDATE format SET version = version + 1`);
  }

  if (!found.hasCommit) await client.query(commit.definition);
}

async function inspect(
  client: Client,
  location: PostgresLocation,
  commit: CommitFunction,
): Promise<Found> {
  const { rows } = await client.query<Found>(
    `WITH ours AS (SELECT oid FROM pg_namespace WHERE nspname = $1)
     SELECT current_setting('server_version_num')::integer / 10000 AS server,
       current_setting('server_encoding') AS encoding,
       EXISTS (SELECT FROM ours) AS "hasSchema",
       EXISTS (SELECT FROM pg_class, ours WHERE relnamespace = ours.oid AND relname = 'format') AS "hasFormat",
       EXISTS (SELECT FROM pg_proc, ours WHERE pronamespace = ours.oid AND proname = $2) AS "hasCommit"`,
    [location.schema, commit.name],
  );
  const found = rows[0] as Found;

  if (found.server < OLDEST_SERVER) {
    throw new LonghaulError("STORE_UNUSABLE", `${location.name} is version ${found.server}`, {
      hint: `Use version ${OLDEST_SERVER} or later`,
    });
  }
  if (found.encoding !== "UTF8" && found.encoding !== "SQL_ASCII") {
    throw new LonghaulError("STORE_UNUSABLE", `${location.name} is encoded in ${found.encoding}`, {
      hint: "Create the database with ENCODING 'UTF8', so that it can hold any text",
    });
  }
  return found;
}
