import type { Database } from "better-sqlite3";
import {
  type Applied,
  type Commit,
  commitValues,
  creationSql,
  type Outcome,
  type Reference,
  type ReplyCommit,
  type TaskCommit,
  updateSql,
  type WebhookCommit,
  webhookSql,
  webhookValues,
} from "../commit.ts";

type Counters = Omit<Applied, "kind"> & { hasWebhooks: number };

/** Runs a statement with the values that it names, and says how many rows it changed. */
type Change = (values: object) => number;

const UNCOUNTED: Applied = { kind: "applied", generation: 0, version: 0, epoch: 0 };

/** Prepares the write path: a function that applies a batch in one transaction. */
export function prepareCommit(db: Database): (batch: readonly Commit[], now: number) => Outcome[] {
  const named: Reference = (name) => `@${name}`;
  const creation = creationSql(named);
  const change = updateSql(named);
  const webhooks = webhookSql(named);

  const insertTask = byPlace(
    db,
    `INSERT INTO tasks (${creation.columns}) VALUES (${creation.values}) ON CONFLICT DO NOTHING`,
  );
  const update = (set: string): Change =>
    byPlace(db, `UPDATE tasks AS t SET ${set} WHERE ${change.where}`);
  const updateTask = update(`${change.counters}, ${change.standing}`);
  // SQLite rewrites the index of every column that is set, changed or not.
  const updateCounters = update(change.counters);
  // Read apart, because RETURNING builds a temporary table each time it runs.
  const readCounters = db.prepare<[string], Counters>(
    "SELECT generation, version, epoch, has_webhooks AS hasWebhooks FROM tasks WHERE id = ?",
  );
  const insertEvents = db.prepare("INSERT INTO events VALUES (?, ?, ?, ?, ?)");
  const insertCheckpoints = db.prepare("INSERT INTO checkpoints VALUES (?, ?, ?, ?)");
  const insertSecret = db.prepare("INSERT INTO secrets VALUES (?, ?, ?)");
  const deleteSecrets = db.prepare("DELETE FROM secrets WHERE task_id = ?");
  const findSend = db.prepare("SELECT 1 FROM sends WHERE key = ?").pluck();
  const insertSend = db.prepare("INSERT INTO sends VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING");
  const insertReply = db.prepare(
    "INSERT INTO replies VALUES (@id, @agent, @owner, @contextId, @createdAt, @payload)",
  );
  const markTask = db.prepare(webhooks.mark);
  const giveWebhook = db.prepare(webhooks.give);
  const wakeWebhooks = db.prepare(webhooks.wake);

  function commitTask(commit: TaskCommit, now: number): Outcome {
    const { taskId, create, sendKey, secret, webhook } = commit;
    if (create && sendKey && findSend.get(sendKey)) return { kind: "duplicate" };

    const values = Object.assign(commitValues(commit), create, { now });
    const updating = commit.status || commit.schedule ? updateTask : updateCounters;
    if ((create ? insertTask : updating)(values) === 0) return { kind: "refused" };
    const { generation, version, epoch, hasWebhooks } = create
      ? { generation: values.eventCount, version: 1, epoch: 1, hasWebhooks: 0 }
      : (readCounters.get(taskId) as Counters);

    if (commit.events.length > 0) {
      const payload = commit.events.join("\n");
      insertEvents.run(taskId, generation, commit.status ? 0 : 1, payload.length, payload);
    }
    if (commit.checkpoints) insertCheckpoints.run(taskId, version, now, commit.checkpoints);
    if (secret) insertSecret.run(taskId, secret.name, secret.sealed);
    if (values.schedule === "end") deleteSecrets.run(taskId);
    if (sendKey) insertSend.run(sendKey, "task", taskId, now);
    if (webhook) addWebhook({ ...values, ...webhookValues(webhook) });

    const applied: Applied = { kind: "applied", generation, version, epoch };
    const mayWake = (webhook || hasWebhooks) && values.eventCount > 0;
    if (mayWake && wakeWebhooks.run(values).changes > 0) applied.wokeWebhooks = true;
    return applied;
  }

  function addWebhook(values: object): boolean {
    markTask.run(values);
    return giveWebhook.run(values).changes > 0;
  }

  function commitWebhook({ taskId, webhook, limit }: WebhookCommit, now: number): Outcome {
    const isAdded = addWebhook({ ...webhookValues(webhook, limit), taskId, eventCount: 0, now });
    return isAdded ? UNCOUNTED : { kind: "refused" };
  }

  function commitReply({ reply, sendKey }: ReplyCommit, now: number): Outcome {
    if (sendKey && insertSend.run(sendKey, "reply", reply.id, now).changes === 0) {
      return { kind: "duplicate" };
    }
    insertReply.run(reply);
    return UNCOUNTED;
  }

  return db.transaction((batch: readonly Commit[], now: number) =>
    batch.map((commit) => {
      if ("reply" in commit) return commitReply(commit, now);
      return "events" in commit ? commitTask(commit, now) : commitWebhook(commit, now);
    }),
  ).immediate;
}

/** The driver binds by place several times faster than by name. */
function byPlace(db: Database, sql: string): Change {
  const names = sql.match(/(?<=@)\w+/g) ?? [];
  const statement = db.prepare(sql.replace(/@\w+/g, "?"));
  return (values) => statement.run(...names.map((name) => Reflect.get(values, name))).changes;
}
