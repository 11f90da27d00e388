import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { parseLocation } from "../../src/store/location.ts";
import { behindPgBouncer } from "../support/pgbouncer.ts";
import { query } from "../support/postgres.ts";
import { spawnServer } from "../support/process.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText, generationOf } from "../support/wire.ts";

export const AGENT = fileURLToPath(new URL("agent.mjs", import.meta.url));

/** The ways in which nodes reach a store, for `describe.each`. */
export const ROUTES = [
  ["connected directly", async (store) => store],
  ["behind PgBouncer", async (store) => (await behindPgBouncer(store)).url],
];

/** Real `longhaul serve` processes on one store. See agent.mjs for scripts, gates and the journal. */
export function createCluster(shared) {
  const stage = tempDir();
  const journalFile = join(stage, "journal");
  writeFileSync(journalFile, "");

  const cluster = {
    store: shared,

    /** Unless a test asks for a short lease, none can run out, however slow the machine is. */
    async node(name, { store = shared, lease = "10m", agent = {}, config = {} } = {}) {
      const configFile = join(stage, `${name}.config.mjs`);
      writeFileSync(configFile, `export default ${JSON.stringify(config)}`);
      const env = { NODE_NAME: name, STAGE: stage, AGENT: JSON.stringify(agent) };
      return spawnServer([AGENT, "--store", store, "--lease", lease, "--config", configFile], {
        env,
      });
    },

    nodes: (...names) => Promise.all(names.map((name) => cluster.node(name))),

    open(...gates) {
      for (const gate of gates) writeFileSync(join(stage, gate), "");
    },

    /** What ran for a task, as `node:what`, in order. */
    journal: (id) =>
      readFileSync(journalFile, "utf8")
        .split("\n")
        .filter((line) => line.startsWith(id))
        .map((line) => line.split(" ")[1]),

    reached: (id, entry) => expect.poll(() => cluster.journal(id)).toContain(entry),

    /** A statement in which `$schema` stands for the store's. */
    sql(text, values) {
      const { schema } = parseLocation(shared);
      return query(shared, text.replaceAll("$schema", schema), values);
    },
  };
  return cluster;
}

/** A `relay` task that is in its second step, with one chunk durable. */
export async function startRelay({ wire }) {
  const { id } = await wire.start("relay");
  await expect.poll(async () => artifactText(await wire.get(id), "out")).toBe("one ");
  return id;
}

/** The whole log of a task, once it has ended. Its numbering is checked on the way. */
export async function logOf({ wire }, id) {
  const events = await (await wire.replay(id)).all();
  expect(events.map(generationOf)).toEqual(events.map((_, index) => index + 1));
  return events;
}

export const chunksOf = (events) =>
  events.flatMap((event) => event.artifactUpdate?.artifact.parts[0].text ?? []);

export async function probe({ url }, path) {
  const response = await fetch(url + path);
  return [response.status, (await response.json()).status];
}
