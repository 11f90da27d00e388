import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { parseLocation } from "../../src/store/location.ts";
import { openStore } from "../../src/store/open.ts";
import { query } from "../support/postgres.ts";
import { freshStore, ON_POSTGRES } from "../support/stores.ts";

const status = { state: "TASK_STATE_WORKING", at: 1, question: null };

async function open() {
  const url = await freshStore();
  const store = await openStore(parseLocation(url), Date.now);
  onTestFinished(() => store.close());

  const create = (taskId, origin, agent = "a") => {
    const fixed = {
      revision: "",
      owner: "",
      caller: "{}",
      contextId: "c",
      partialArtifacts: "keep",
    };
    const webhook = origin && { id: "w", origin, sealed: "s", traceparent: null };
    const task = { ...fixed, id: taskId, agent, createdAt: 1, deadlineAt: null };
    return { taskId, create: task, events: ["{}"], status, webhook };
  };
  const claim = (origin, holder, leaseMs = 600_000, limit = 10) =>
    store.deliveries.claim([{ agent: "a", origin, limit }], holder, leaseMs);
  const deliver = (row) =>
    store.deliveries.record([{ ...row, delivered: row.horizon, next: "keep" }], 600_000);
  return { url, store, create, claim, deliver };
}

test("a commit wakes a webhook only if it is idle", async () => {
  const { store, create, claim, deliver } = await open();
  const woken = async (...commits) =>
    (await store.commit(commits)).map((each) => each.wokeWebhooks);
  const more = { taskId: "t", events: ["{}"] };

  expect(await woken(create("t", "o"), create("plain"))).toEqual([true, undefined]);
  const [claimed] = await claim("o", "x");
  expect(await woken(more)).toEqual([undefined]);
  const [kept] = await deliver(claimed);
  expect(kept).toMatchObject({ holder: "x", delivered: 1, horizon: 2 });
  expect(await deliver(kept)).toMatchObject([{ holder: null, dueAt: null }]);
  expect(await woken(more)).toEqual([true]);
});

test("each origin of a served agent is a lane, and a claim takes only its share", async () => {
  const { store, create, claim } = await open();
  await store.commit([
    create("1", "p"),
    create("2", "p"),
    create("3", "q"),
    create("4", "r", "b"),
    create("5", "s", "c"),
  ]);
  const lanes = await store.deliveries.lanes(["a", "b", "none"]);
  expect(lanes.map(({ agent, origin }) => agent + origin).sort()).toEqual(["ap", "aq", "br"]);

  const claims = await Promise.all(["x", "y", "z"].map((holder) => claim("p", holder, 600_000, 1)));
  expect(
    claims
      .flat()
      .map(({ taskId }) => taskId)
      .sort(),
  ).toEqual(["1", "2"]);
});

test("a claim that has been taken over records nothing", async () => {
  const { store, create, claim, deliver } = await open();
  await store.commit([create("t", "o")]);
  const [stale] = await claim("o", "x", 0);
  await claim("o", "y");
  expect(await deliver(stale)).toEqual([]);
  expect(await store.webhooks.ofTask("t")).toMatchObject([{ holder: "y", delivered: 0 }]);
});

test.runIf(ON_POSTGRES)(
  "a webhook does not go idle past a commit that is still under way",
  async () => {
    const { url, store, create, claim, deliver } = await open();
    await store.commit([create("t", "o")]);
    const [claimed] = await claim("o", "x");

    // What a commit has done once it has found the webhook busy, and before anyone can see it.
    const committer = new pg.Client(url);
    await committer.connect();
    onTestFinished(() => committer.end());
    await committer.query(`BEGIN; UPDATE ${parseLocation(url).schema}.tasks SET generation = 2`);
    const recording = deliver(claimed);
    const blocked = "SELECT pid FROM pg_stat_activity WHERE $1 = any(pg_blocking_pids(pid))";
    await expect.poll(() => query(url, blocked, [committer.processID])).toHaveLength(1);

    await committer.query("COMMIT");
    expect(await recording).toMatchObject([{ holder: "x", delivered: 1, horizon: 2 }]);
  },
);

test("a node that serves no agent has no lanes", async () => {
  const { store } = await open();
  expect(await store.deliveries.lanes([])).toEqual([]);
});
