import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { parseLocation } from "../../src/store/location.ts";
import { freshPostgres } from "../support/stores.ts";
import { WireFrom } from "../support/wire-from.ts";
import { createCluster } from "./cluster.ts";

const OPTIONS = { lease: "2s", config: { limits: { runningTasks: 10, backlog: 30 } } };

const hog = ({ url }) => new WireFrom(url, "127.0.0.2");
const polite = ({ url }) => new WireFrom(url, "127.0.0.3");

/** Sends all at once. Each resolves to the status that it got. */
const flood = (node, count) =>
  Array.from({ length: count }, () =>
    hog(node)
      .start("silent")
      .then(
        () => 200,
        (error) => error.status,
      ),
  );

/** No task can be created until the function that this gives is called. */
async function holdCommits(store) {
  const client = new pg.Client({ connectionString: store });
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`BEGIN; LOCK ${parseLocation(store).schema}.sends IN SHARE MODE`);
  return () => client.query("COMMIT");
}

// Other systems have only one loopback address.
test.runIf(process.platform === "linux")(
  "a flood at two nodes leaves room for another caller, when one dies too, and then drains",
  async () => {
    const cluster = createCluster(freshPostgres());
    const nodes = await Promise.all(["x", "y"].map((name) => cluster.node(name, OPTIONS)));
    const count = async (where) =>
      (await cluster.sql(`SELECT id FROM $schema.tasks WHERE ${where}`)).length;
    const isServed = async (node) =>
      expect((await polite(node).send("quick")).status.state).toBe("TASK_STATE_COMPLETED");

    // Neither node sees what the other is accepting, so together they overfill the backlog.
    const release = await holdCommits(cluster.store);
    const floods = nodes.map((node) => flood(node, 40));
    expect(await Promise.all(floods.map((sends) => Promise.race(sends)))).toEqual([429, 429]);
    await release();
    await Promise.all(floods.flat());
    expect(await count("state = 'TASK_STATE_SUBMITTED'")).toBeGreaterThan(30);
    for (const node of nodes) await isServed(node);

    const { id } = await polite(nodes[0]).start("relay");
    await expect.poll(() => cluster.journal(id)).toHaveLength(2);
    const [dead, survivor] = cluster.journal(id)[0] === "x:first" ? nodes : nodes.toReversed();
    await dead.kill();
    await expect.poll(() => cluster.journal(id)).toHaveLength(3);
    expect(await Promise.all(flood(survivor, 3))).toEqual([429, 429, 429]);

    cluster.open("middle", "end");
    await expect.poll(() => count("due_at IS NOT NULL")).toBe(0);
    await expect.poll(() => Promise.all(flood(survivor, 3))).toEqual([200, 200, 200]);
  },
);
