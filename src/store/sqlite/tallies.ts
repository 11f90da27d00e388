import { TALLY_SPANS } from "../rows.ts";

type Row = "old" | "new";

const KEY: string = "span, owner, agent, state, status_at, is_child";

function keyOf(row: Row, span: number): string {
  const start = `${row}.status_at / ${span} * ${span}`;
  return `${span}, ${row}.owner, ${row}.agent, ${row}.state, ${start}, ${row}.parent_id IS NOT NULL`;
}

function add(span: number): string {
  return `INSERT INTO tallies VALUES (${keyOf("new", span)}, 1)
    ON CONFLICT DO UPDATE SET tasks = tasks + 1;`;
}

function remove(span: number): string {
  const where = `(${KEY}) = (${keyOf("old", span)})`;
  return `DELETE FROM tallies WHERE ${where} AND tasks = 1;
    UPDATE tallies SET tasks = tasks - 1 WHERE ${where};`;
}

const ADD: string = TALLY_SPANS.map(add).join("");
const REMOVE: string = TALLY_SPANS.map(remove).join("");
const SHORTEST: number = Math.min(...TALLY_SPANS);

/** Counting a million rows would stop the event loop, so the counts are kept. Part of migration 1. */
export const TALLIES: string = `
  CREATE TABLE tallies (
    span INTEGER NOT NULL,
    owner TEXT NOT NULL,
    agent TEXT NOT NULL,
    state TEXT NOT NULL,
    status_at INTEGER NOT NULL,
    is_child INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    PRIMARY KEY (${KEY})
  ) STRICT, WITHOUT ROWID;
  CREATE TRIGGER tally_added AFTER INSERT ON tasks BEGIN ${ADD} END;
  CREATE TRIGGER tally_removed AFTER DELETE ON tasks BEGIN ${REMOVE} END;
  CREATE TRIGGER tally_moved AFTER UPDATE OF owner, agent, state, status_at ON tasks
    WHEN (${keyOf("new", SHORTEST)}) <> (${keyOf("old", SHORTEST)})
    BEGIN ${REMOVE} ${ADD} END;`;
