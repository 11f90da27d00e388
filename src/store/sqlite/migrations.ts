import type { Database } from "better-sqlite3";
import { LonghaulError } from "../../protocol/errors.ts";
import { refuseNewerFormat } from "../format.ts";
import { TALLIES } from "./tallies.ts";

/** "LHAL", in the file's header. */
const APPLICATION_ID: number = 0x4c48414c;

/** A file's `user_version` is the number of these that it has had. A released one is never edited. */
const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE tasks (
    id TEXT NOT NULL PRIMARY KEY,
    agent TEXT NOT NULL,
    revision TEXT NOT NULL,
    owner TEXT NOT NULL,
    network TEXT,
    caller TEXT NOT NULL,
    context_id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    deadline_at INTEGER,
    partial_artifacts TEXT NOT NULL,
    state TEXT NOT NULL,
    status_at INTEGER NOT NULL,
    question TEXT,
    generation INTEGER NOT NULL,
    version INTEGER NOT NULL,
    written INTEGER NOT NULL,
    holder TEXT,
    epoch INTEGER NOT NULL,
    claimed_at INTEGER NOT NULL,
    due_at INTEGER,
    crashes INTEGER NOT NULL,
    lifetime INTEGER NOT NULL,
    parent_id TEXT,
    trace TEXT,
    sent_at INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    has_webhooks INTEGER NOT NULL DEFAULT 0,
    has_children INTEGER NOT NULL,
    cost REAL,
    recoveries TEXT
  ) STRICT;
  CREATE INDEX tasks_by_state ON tasks (owner, agent, state, status_at, id);
  CREATE INDEX tasks_by_context ON tasks (context_id, owner, agent, status_at, id);
  CREATE INDEX tasks_recent ON tasks (status_at, id);
  -- With the account, so that a claim passes over one who has its share without reading its rows.
  CREATE INDEX tasks_due ON tasks (agent, revision, due_at, holder, owner, network)
    WHERE due_at IS NOT NULL;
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

  ${TALLIES}

  CREATE TABLE events (
    task_id TEXT NOT NULL,
    generation INTEGER NOT NULL,
    artifacts_only INTEGER NOT NULL,
    size INTEGER NOT NULL,
    payload TEXT NOT NULL,
    PRIMARY KEY (task_id, generation)
  ) STRICT;

  CREATE TABLE checkpoints (
    task_id TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    payload TEXT NOT NULL,
    PRIMARY KEY (task_id, version)
  ) STRICT;

  CREATE TABLE secrets (
    task_id TEXT NOT NULL,
    name TEXT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (task_id, name)
  ) STRICT;

  CREATE TABLE webhooks (
    task_id TEXT NOT NULL,
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    origin TEXT NOT NULL,
    sealed TEXT NOT NULL,
    traceparent TEXT,
    created_at INTEGER NOT NULL,
    version INTEGER NOT NULL,
    delivered INTEGER NOT NULL,
    horizon INTEGER NOT NULL,
    holder TEXT,
    due_at INTEGER,
    failures INTEGER NOT NULL,
    failing_since INTEGER,
    gave_up_at INTEGER,
    proven TEXT,
    attempts TEXT NOT NULL,
    PRIMARY KEY (task_id, id)
  ) STRICT;
  CREATE INDEX webhooks_due ON webhooks (agent, origin, due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX webhooks_given_up ON webhooks (task_id, id) WHERE gave_up_at IS NOT NULL;

  CREATE TABLE actions (
    task_id TEXT NOT NULL,
    id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    action TEXT NOT NULL,
    operator TEXT NOT NULL,
    detail TEXT,
    PRIMARY KEY (task_id, id)
  ) STRICT;

  CREATE TABLE sends (
    key TEXT NOT NULL PRIMARY KEY,
    kind TEXT NOT NULL,
    target_id TEXT NOT NULL,
    created_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX sends_by_age ON sends (created_at);

  CREATE TABLE replies (
    id TEXT NOT NULL PRIMARY KEY,
    agent TEXT NOT NULL,
    owner TEXT NOT NULL,
    context_id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    payload TEXT NOT NULL
  ) STRICT;
  CREATE INDEX replies_by_context ON replies (context_id);
  CREATE INDEX replies_by_age ON replies (agent, created_at);

  CREATE TABLE blobs (
    id TEXT NOT NULL PRIMARY KEY,
    owner_id TEXT NOT NULL,
    label TEXT NOT NULL,
    shelf TEXT NOT NULL,
    piece_bytes INTEGER NOT NULL,
    size INTEGER NOT NULL,
    sha256 TEXT,
    check_at INTEGER
  ) STRICT;
  CREATE INDEX blobs_by_owner ON blobs (owner_id);
  CREATE INDEX blobs_to_check ON blobs (check_at) WHERE check_at IS NOT NULL;

  CREATE TABLE blob_pieces (
    blob_id TEXT NOT NULL,
    place INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (blob_id, place)
  ) STRICT;

  CREATE TABLE removed_tasks (id TEXT NOT NULL PRIMARY KEY, parent_id TEXT) STRICT;

  -- Triggers, not foreign keys, which every commit would pay for. A file that has lost its hash is
  -- neither served nor kept, even for a later task with the same id.
  CREATE TRIGGER task_removed AFTER DELETE ON tasks BEGIN
    INSERT INTO removed_tasks VALUES (old.id, old.parent_id);
    DELETE FROM webhooks WHERE task_id = old.id;
    DELETE FROM actions WHERE task_id = old.id;
    UPDATE blobs SET check_at = 0, sha256 = NULL WHERE owner_id = old.id;
  END;
  CREATE TRIGGER reply_removed AFTER DELETE ON replies BEGIN
    UPDATE blobs SET check_at = 0, sha256 = NULL WHERE owner_id = old.id;
  END;

  CREATE TABLE settings (name TEXT NOT NULL PRIMARY KEY, value TEXT NOT NULL) STRICT;
  `,
];

/** The file's format version. Throws, having changed nothing, if this Longhaul cannot use the file. */
export function checkFormat(db: Database): number {
  const version = db.pragma("user_version", { simple: true }) as number;
  const isOurs = db.pragma("application_id", { simple: true }) === APPLICATION_ID;

  if (!isOurs && db.prepare("SELECT 1 FROM sqlite_schema").get()) {
    throw new LonghaulError("FOREIGN_STORE", `${db.name} is another program's database`, {
      hint: "Give Longhaul a file of its own with --store sqlite:PATH",
    });
  }
  refuseNewerFormat(db.name, version, MIGRATIONS.length);
  return version;
}

export function migrate(db: Database, version: number): void {
  db.transaction(() => {
    for (const migration of MIGRATIONS.slice(version)) db.exec(migration);
    db.pragma(`application_id = ${APPLICATION_ID}`);
    db.pragma(`user_version = ${MIGRATIONS.length}`);
  })();
}
