import { createHash } from "node:crypto";
import {
  type Commit,
  commitValues,
  creationSql,
  type Outcome,
  type Reference,
  updateSql,
  webhookSql,
  webhookValues,
} from "../commit.ts";
import type { Run } from "./connection.ts";

export const NOW: string = "(extract(epoch FROM statement_timestamp()) * 1000)::bigint";

/** Overrides a weaker default for one transaction, since a session's setting would not pass PgBouncer. */
export const DURABLY: string = `CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
  THEN set_config('synchronous_commit', 'on', true) = 'on' ELSE true END`;

export interface CommitFunction {
  name: string;
  definition: string;
}

interface OutcomeRow {
  place: number;
  outcome: Outcome["kind"];
  generation: number;
  version: number;
  epoch: number;
  woke: boolean;
}

/**
 * The write path as a function: a batch is one round trip, and its plans are cached even behind
 * PgBouncer. It is named by its hash, so that nodes of two releases can run side by side.
 */
export function commitFunction(schema: string): CommitFunction {
  const field: Reference = (name) => (name === "now" ? "now_ms" : `c."${name}"`);
  const creation = creationSql(field);
  const change = updateSql(field);
  const webhooks = webhookSql(field);
  const payload = (start: string, end: string): string =>
    `convert_from(substring(payloads FROM c."${start}" + 1 FOR c."${end}" - c."${start}"), 'UTF8')`;

  // Plans are made once, perhaps while the tables are empty, so they are told to use the indexes.
  const source = `(batch json, payloads bytea)
    RETURNS TABLE (place integer, outcome text, generation bigint, version bigint, epoch bigint,
      woke boolean)
    LANGUAGE plpgsql
    SET search_path = "${schema}" SET enable_seqscan = off SET plan_cache_mode = force_generic_plan
    AS $$
    #variable_conflict use_column
    DECLARE
      c record;
      marked integer;
      now_ms bigint := ${NOW};
    BEGIN
      PERFORM ${DURABLY};

      FOR c IN SELECT * FROM json_to_recordset(batch) AS batch(
        place integer, kind text, "taskId" text, "ifVersion" bigint, "ifQuestion" text,
        "eventCount" integer, state text, "statusAt" bigint, question text, schedule text,
        cost double precision, holder text, due bigint, progressed integer, agent text, revision text, owner text,
        network text, caller text, "contextId" text, "createdAt" bigint, "deadlineAt" bigint,
        "partialArtifacts" text, "parentId" text, trace text, "sendKey" text, "secretName" text, sealed text,
        "webhookId" text, origin text, "webhookSealed" text, traceparent text, "webhookLimit" bigint,
        "start" integer, "middle" integer, "end" integer)
      LOOP
        place := c.place;
        woke := false;

        IF c.kind <> 'update' AND c."sendKey" IS NOT NULL THEN
          INSERT INTO sends VALUES (c."sendKey", c.kind, c."taskId", now_ms) ON CONFLICT DO NOTHING;
          IF NOT FOUND THEN outcome := 'duplicate'; RETURN NEXT; CONTINUE; END IF;
        END IF;

        IF c.kind = 'reply' THEN
          INSERT INTO replies VALUES (c."taskId", c.agent, c.owner, c."contextId", c."createdAt",
            ${payload("start", "end")});
          outcome := 'applied'; RETURN NEXT; CONTINUE;
        ELSIF c.kind = 'webhook' THEN
          ${webhooks.mark};
          ${webhooks.give};
          outcome := CASE WHEN FOUND THEN 'applied' ELSE 'refused' END; RETURN NEXT; CONTINUE;
        ELSIF c.kind = 'task' THEN
          INSERT INTO tasks AS t (${creation.columns}) VALUES (${creation.values})
            ON CONFLICT DO NOTHING
            RETURNING t.generation, t.version, t.epoch, t.has_webhooks
            INTO generation, version, epoch, marked;
        ELSE
          UPDATE tasks AS t SET ${change.counters}, ${change.standing} WHERE ${change.where}
            RETURNING t.generation, t.version, t.epoch, t.has_webhooks
            INTO generation, version, epoch, marked;
        END IF;

        IF NOT FOUND THEN
          IF c.kind = 'task' THEN DELETE FROM sends WHERE key = c."sendKey"; END IF;
          outcome := 'refused'; RETURN NEXT; CONTINUE;
        END IF;

        IF c."eventCount" > 0 THEN
          INSERT INTO events VALUES (c."taskId", generation, (c.state IS NULL)::integer,
            c.middle - c.start, ${payload("start", "middle")});
        END IF;
        IF c."end" > c.middle THEN
          INSERT INTO checkpoints VALUES (c."taskId", version, now_ms, ${payload("middle", "end")});
        END IF;
        IF c.sealed IS NOT NULL THEN
          INSERT INTO secrets VALUES (c."taskId", c."secretName", c.sealed);
        END IF;
        IF c.schedule = 'end' THEN DELETE FROM secrets WHERE task_id = c."taskId"; END IF;
        IF c.kind = 'update' AND c."sendKey" IS NOT NULL THEN
          INSERT INTO sends VALUES (c."sendKey", 'task', c."taskId", now_ms) ON CONFLICT DO NOTHING;
        END IF;
        IF c."webhookId" IS NOT NULL THEN
          ${webhooks.mark};
          ${webhooks.give};
          marked := 1;
        END IF;
        IF marked = 1 AND c."eventCount" > 0 THEN
          ${webhooks.wake};
          woke := FOUND;
        END IF;
        outcome := 'applied'; RETURN NEXT;
      END LOOP;
    END $$`;

  const name = `commit_${createHash("sha256").update(source).digest("hex").slice(0, 12)}`;
  return { name, definition: `CREATE FUNCTION "${schema}".${name}${source}` };
}

/** Payloads travel as one run of bytes beside the JSON, so they are never escaped or parsed. */
export async function commitBatch(
  run: Run,
  call: string,
  batch: readonly Commit[],
): Promise<Outcome[]> {
  const payloads: string[] = [];
  let offset = 0;
  const add = (payload: string = ""): number => {
    payloads.push(payload);
    offset += Buffer.byteLength(payload);
    return offset;
  };

  const rows = batch.map((commit, place) => {
    if ("limit" in commit) {
      const { taskId, webhook, limit } = commit;
      const values = webhookValues(webhook, limit);
      return { ...values, place, kind: "webhook", taskId, sendKey: undefined, eventCount: 0 };
    }

    const { sendKey } = commit;
    const start = offset;
    if ("reply" in commit) {
      const { id: taskId, payload, ...reply } = commit.reply;
      return { ...reply, place, kind: "reply", taskId, sendKey, start, end: add(payload) };
    }

    const { create, secret, webhook } = commit;
    return Object.assign(commitValues(commit), create, webhook && webhookValues(webhook), {
      place,
      kind: create ? "task" : "update",
      secretName: secret?.name,
      sealed: secret?.sealed,
      start,
      middle: add(commit.events.join("\n")),
      end: add(commit.checkpoints),
    });
  });

  // Every node locks tasks, then send keys, in the same order, so that batches cannot deadlock.
  const lock = (row: (typeof rows)[number]): string =>
    row.kind === "update" || row.kind === "webhook" ? row.taskId : `~${row.sendKey}`;
  rows.sort((a, b) => (lock(a) < lock(b) ? -1 : 1));

  const values = [JSON.stringify(rows), Buffer.from(payloads.join(""))];
  const result = await run<OutcomeRow>(`SELECT * FROM ${call}($1, $2)`, values);

  const outcomes: Outcome[] = new Array(batch.length);
  for (const { place, outcome: kind, woke, ...counters } of result.rows) {
    outcomes[place] =
      kind === "applied" ? { kind, ...counters, ...(woke && { wokeWebhooks: true }) } : { kind };
  }
  return outcomes;
}
