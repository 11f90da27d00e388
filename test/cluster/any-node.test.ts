import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { behindPgBouncer } from "../support/pgbouncer.ts";
import { freshPostgres } from "../support/stores.ts";
import { artifactText, fold, generationOf, stateOf } from "../support/wire.ts";
import { chunksOf, createCluster, logOf, ROUTES, startRelay } from "./cluster.ts";

const isCounting = (text) =>
  text
    .trim()
    .split(" ")
    .every((number, index) => number === `${index}`);

describe.each(ROUTES)("two nodes %s", (_, route) => {
  async function pair() {
    const cluster = createCluster(await route(freshPostgres()));
    return [cluster, ...(await cluster.nodes("x", "y"))];
  }

  test("C1: a subscriber on another node gets a snapshot, live events and the end", async () => {
    const [cluster, x, y] = await pair();
    const id = await startRelay(x);
    const [near, far] = await Promise.all([x.wire.subscribe(id), y.wire.subscribe(id)]);
    expect(artifactText((await far.next()).task, "out")).toBe("one ");

    cluster.open("middle");
    expect(chunksOf([await far.next()])).toEqual(["two "]);
    cluster.open("end");

    expect(await far.all()).toEqual(await near.all());
    expect(fold(far.events)).toEqual(await y.wire.until(id, "COMPLETED"));
    expect(artifactText(fold(far.events), "out")).toBe("one two three from x");
  });

  test("C2: a cancel on another node reaches a handler that is writing nothing", async () => {
    const [cluster, x, y] = await pair();
    const id = await startRelay(x);
    const watcher = await x.wire.subscribe(id);

    const cancelled = await y.wire.cancel(id);

    await cluster.reached(id, "x:TASK_ENDED");
    expect(stateOf({ task: cancelled })).toBe("CANCELED");
    expect(await x.wire.get(id)).toEqual(cancelled);
    expect(fold(await watcher.all())).toEqual(cancelled);
  });

  test("C3: turns that alternate between nodes keep each other's artifacts and messages", async () => {
    const [, x, y] = await pair();
    const { id: taskId } = await x.wire.send("turns");
    const second = await y.wire.send("on y", { taskId });
    const third = await x.wire.send("on x", { taskId });

    expect(stateOf({ task: third })).toBe("COMPLETED");
    expect(second.artifacts.map(({ name }) => name)).toEqual(["first", "second"]);
    expect(third.artifacts.slice(0, 2)).toEqual(second.artifacts);
    expect(third.history.map(({ parts }) => parts[0].text)).toEqual([
      "turns",
      "More after the first?",
      "on y",
      "More after the second?",
      "on x",
    ]);
  });

  test("H1: one send, repeated at once on both nodes and after a restart, is one task and one run", async () => {
    const [cluster, x, y] = await pair();
    const messageIds = Array.from({ length: 20 }, () => randomUUID());
    const sendAll = (node, order) =>
      Promise.all(order.map((messageId) => node.wire.send("quick", { messageId })));

    // In opposite orders, which would deadlock batches that locked their keys as they came.
    const [onX, again, onY] = await Promise.all([
      sendAll(x, messageIds),
      sendAll(x, messageIds),
      sendAll(y, messageIds.toReversed()),
    ]);
    await x.kill();

    expect(again).toEqual(onX);
    expect(onY.toReversed()).toEqual(onX);
    expect(await sendAll(await cluster.node("z"), messageIds)).toEqual(onX);
    expect((await y.wire.rpc("ListTasks", {})).totalSize).toBe(20);
    for (const { id } of onX) expect(cluster.journal(id)).toHaveLength(1);
  });

  test("a cancel on another node ends a task that is streaming flat out", async () => {
    const [cluster, x, y] = await pair();
    const near = await x.wire.sendStream("flood");
    const { id } = (await near.next()).task;
    await near.until((event) => event.artifactUpdate);

    const cancelled = await y.wire.cancel(id);

    await cluster.reached(id, "x:TASK_ENDED");
    expect(stateOf({ task: cancelled })).toBe("CANCELED");
    expect(isCounting(artifactText(cancelled, "out"))).toBe(true);
    expect(fold(await near.all())).toEqual(cancelled);
    expect(await x.wire.get(id)).toEqual(cancelled);
  });

  test("an answer on another node reaches a run whose sibling step is streaming", async () => {
    const [cluster, x, y] = await pair();
    const { id: taskId } = await x.wire.send("sibling");

    const done = await y.wire.send("yes", { taskId });

    expect(artifactText(done, "answer")).toBe("yes");
    expect(isCounting(artifactText(done, "out"))).toBe(true);
    expect(cluster.journal(taskId)).toEqual(["x:flood"]);
  });

  test("of two answers on two nodes, exactly one is taken", async () => {
    const [, x, y] = await pair();
    for (let round = 0; round < 5; round++) {
      const { id: taskId } = await x.wire.send("question");
      const replies = await Promise.allSettled([
        x.wire.start("red", { taskId }),
        y.wire.start("blue", { taskId }),
      ]);

      const winner = replies[0].status === "fulfilled" ? "red" : "blue";
      expect(replies.flatMap(({ reason }) => reason?.code ?? [])).toEqual([-32004]);
      expect(artifactText(await y.wire.until(taskId, "COMPLETED"), "out")).toBe(winner);
    }
  });

  test("a stream that is cut on one node resumes on the other from its cursor", async () => {
    const [cluster, x, y] = await pair();
    const before = await x.wire.sendStream("relay");
    const last = await before.until((event) => event.artifactUpdate);
    before.close();
    cluster.open("middle", "end");

    const { id } = before.events[0].task;
    const after = await y.wire.replay(id, generationOf(last));
    expect([...before.events, ...(await after.all())]).toEqual(await logOf(x, id));
  });
});

test("a commit is announced to the other nodes, also after their connections were dropped", async () => {
  const name = `hinted_${randomUUID()}`;
  const cluster = createCluster(freshPostgres());
  const x = await cluster.node("x");
  const y = await cluster.node("y", { store: `${cluster.store}&application_name=${name}` });
  const listeners = `FROM pg_stat_activity WHERE application_name = '${name}' AND query ~ '^LISTEN "test_'`;
  const listening = () => cluster.sql(`SELECT pid ${listeners}`);
  await expect.poll(listening).toHaveLength(1);

  const first = await listening();
  await cluster.sql(`SELECT pg_terminate_backend(pid, 10000) ${listeners}`);
  await expect.poll(listening).toHaveLength(1);
  expect(await listening()).not.toEqual(first);

  // The poll goes by the task's row and a hint by its log, so only a hint can bring this event.
  const id = await startRelay(x);
  const far = await y.wire.subscribe(id);
  const { generation } = (await far.next()).task.metadata;
  await cluster.sql(`
    CREATE FUNCTION $schema.hide() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      UPDATE $schema.tasks SET generation = ${generation}; RETURN NULL;
    END $$;
    CREATE TRIGGER hide AFTER INSERT ON $schema.events EXECUTE FUNCTION $schema.hide()`);
  cluster.open("middle");
  expect(chunksOf([await far.next()])).toEqual(["two "]);
});

test("hints do not fill PgBouncer's log with warnings", async () => {
  const pooler = await behindPgBouncer(freshPostgres());
  const [x, y] = await createCluster(pooler.url).nodes("x", "y");

  for (let round = 0; round < 5; round++) {
    await y.wire.send("red", { taskId: (await x.wire.send("question")).id });
  }
  // One for each node's trial notification.
  expect(pooler.log.match(/WARNING/g)?.length ?? 0).toBeLessThanOrEqual(2);
});
