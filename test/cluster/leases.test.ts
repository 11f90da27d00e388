import { describe, expect, test } from "vitest";
import { databaseLink } from "../support/database-link.ts";
import { freshPostgres } from "../support/stores.ts";
import { artifactText, fold, stateOf } from "../support/wire.ts";
import { chunksOf, createCluster, logOf, probe, ROUTES, startRelay } from "./cluster.ts";

const SHORT = { lease: "1s" };

const times = (count, make) => Promise.all(Array.from({ length: count }, make));

describe.each(ROUTES)("nodes %s", (_, route) => {
  const newCluster = async () => createCluster(await route(freshPostgres()));

  test("a dead node's task moves, and its finished step does not run again", async () => {
    const cluster = await newCluster();
    const x = await cluster.node("x", SHORT);
    const id = await startRelay(x);
    await x.kill();

    const y = await cluster.node("y", SHORT);
    const watcher = await y.wire.subscribe(id);
    cluster.open("middle", "end");

    expect(artifactText(fold(await watcher.all()), "out")).toBe("one two three from y");
    expect(cluster.journal(id)).toEqual(["x:first", "x:second", "y:second", "y:third"]);
  });

  test("C4: a node that wakes after its task was taken over writes nothing", async () => {
    const cluster = await newCluster();
    const x = await cluster.node("x", SHORT);
    const id = await startRelay(x);
    const watcher = await x.wire.replay(id);
    x.child.kill("SIGSTOP");
    const y = await cluster.node("y", SHORT);
    await cluster.reached(id, "y:second");

    cluster.open("x.middle", "x.end");
    x.child.kill("SIGCONT");
    // Its step has more to write the moment it wakes, and a later commit of its own is behind that.
    await x.wire.send("quick");
    cluster.open("middle", "end");

    const log = await logOf(y, id);
    expect(chunksOf(log)).toEqual(["one ", "one ", "two ", "three from y", "", "y"]);
    expect(await watcher.all()).toEqual(log);
    expect(cluster.journal(id)).not.toContain("x:third");
  });

  test("SIGTERM hands tasks over without waiting for the lease, and ends streams cleanly", async () => {
    const cluster = await newCluster();
    const [x, y] = await cluster.nodes("x", "y");
    const id = await startRelay(x);
    const before = await x.wire.replay(id);

    expect(await x.kill("SIGTERM")).toMatchObject({ code: 0 });
    await before.all();
    const after = await y.wire.replay(id, before.ids.at(-1));
    cluster.open("middle", "end");

    expect([...before.events, ...(await after.all())]).toEqual(await logOf(y, id));
    expect(cluster.journal(id)).toEqual([
      "x:first",
      "x:second",
      "x:SHUTDOWN",
      "y:second",
      "y:third",
    ]);
  });

  test("B2: a restart resumes orphans and leaves a live replica's tasks alone", async () => {
    const cluster = await newCluster();
    const live = await cluster.node("live", { agent: { concurrency: 60 } });
    const theirs = await times(60, () => startRelay(live));
    const x = await cluster.node("x", { ...SHORT, agent: { concurrency: 60 } });
    const paused = await times(60, () => x.wire.send("question"));
    const orphans = await times(120, () => x.wire.start("relay"));
    const submitted = await x.wire.rpc("ListTasks", { status: "TASK_STATE_SUBMITTED" });
    expect(submitted.totalSize).toBeGreaterThanOrEqual(60);
    await x.kill();

    const again = await cluster.node("again", SHORT);
    for (const { id } of orphans) await cluster.reached(id, "again:second");
    cluster.open("middle", "end");

    for (const { id } of orphans) await again.wire.until(id, "COMPLETED");
    for (const id of theirs) {
      await again.wire.until(id, "COMPLETED");
      expect(cluster.journal(id)).toEqual(["live:first", "live:second", "live:third"]);
    }
    const answered = await Promise.all(
      paused.map(({ id }) => again.wire.send("red", { taskId: id })),
    );
    expect(answered.map((task) => artifactText(task, "out"))).toEqual(paused.map(() => "red"));
  });
});

test.each([
  ["the task's creation", "TASK_STATE_SUBMITTED", "y:first"],
  ["a step's checkpoint", '"name":"first"', "x:first"],
])(
  "a node that froze while %s was in flight starts no step when it wakes",
  async (_, marker, first) => {
    const cluster = createCluster(freshPostgres());
    const link = await databaseLink(cluster.store);
    const x = await cluster.node("x", { ...SHORT, store: link.url });
    const caught = link.catch("commit_", marker);
    const sent = x.wire.start("relay");
    const commit = await caught;
    x.child.kill("SIGSTOP");
    await commit.deliver();
    commit.answer();

    cluster.open("middle", "end");
    const y = await cluster.node("y", SHORT);
    const [{ id }] = await cluster.sql("SELECT id FROM $schema.tasks");
    await y.wire.until(id, "COMPLETED");
    // With the database silent, nothing but its own clock can tell the node to hold back.
    link.stall();
    x.child.kill("SIGCONT");
    await sent;
    await probe(x, "/healthz");
    link.restore();
    await x.wire.send("quick");

    expect(cluster.journal(id)).toEqual([first, "y:second", "y:third"]);
  },
);

test("a node that froze between two tries of a step does not repeat the one that finished it", async () => {
  const cluster = createCluster(freshPostgres());
  const x = await cluster.node("x", SHORT);
  const { id } = await x.wire.start("retried");
  await cluster.reached(id, "x:try1");
  const y = await cluster.node("y", SHORT);
  await y.wire.until(id, "COMPLETED");

  x.child.kill("SIGCONT");
  await x.wire.send("quick");
  expect(cluster.journal(id).filter((entry) => entry.endsWith("try2"))).toEqual(["y:try2"]);
});

test("a node claims only the agents and revisions that it serves", async () => {
  const cluster = createCluster(freshPostgres());
  const [x, newer, other] = await Promise.all([
    cluster.node("x", { agent: { revision: 1 } }),
    cluster.node("newer", { agent: { revision: 2 } }),
    cluster.node("other", { agent: { name: "other", revision: 1 } }),
  ]);
  const id = await startRelay(x);
  await x.kill("SIGTERM");

  // Each of these is resumed by a claim, made while the stranded task was due.
  for (const { wire } of [newer, other]) {
    await wire.send("red", { taskId: (await wire.send("question")).id });
  }
  expect(cluster.journal(id)).toEqual(["x:first", "x:second", "x:SHUTDOWN"]);

  cluster.open("middle", "end");
  await cluster.node("same", { agent: { revision: 1 } });
  expect(artifactText(await newer.wire.until(id, "COMPLETED"))).toBe("same");
});

test("a node claims only as many tasks as it has room for", async () => {
  const cluster = createCluster(freshPostgres());
  const x = await cluster.node("x", { agent: { concurrency: 2 } });
  const tasks = await times(12, () => x.wire.start("relay"));
  const y = await cluster.node("y", { config: { limits: { runningTasks: 3 } } });
  const running = () =>
    tasks
      .flatMap(({ id }) => cluster.journal(id).filter((entry) => entry.endsWith(":second")))
      .sort();

  await expect.poll(running).toEqual(["x:second", "x:second", "y:second", "y:second", "y:second"]);
  const held = "SELECT count(*)::integer FROM $schema.tasks WHERE holder IS NOT NULL";
  expect(await cluster.sql(held)).toEqual([{ count: 5 }]);

  cluster.open("middle", "end");
  for (const { id } of tasks) await y.wire.until(id, "COMPLETED");
  expect(running()).toHaveLength(12);
});

test("a draining node is alive but not ready, and refuses sends with a retryable error", async () => {
  const cluster = createCluster(freshPostgres());
  const link = await databaseLink(cluster.store);
  const x = await cluster.node("x", { store: link.url });
  expect(await probe(x, "/readyz")).toEqual([200, "ready"]);
  const id = await startRelay(x);
  const watcher = await x.wire.subscribe(id);

  const caught = link.catch("commit_", '"release"');
  x.child.kill("SIGTERM");
  const handBack = await caught;
  expect(await probe(x, "/readyz")).toEqual([503, "draining"]);
  expect(await probe(x, "/healthz")).toEqual([200, "alive"]);
  await expect(x.wire.send("quick")).rejects.toMatchObject({ status: 503 });

  await handBack.deliver();
  handBack.answer();
  expect(await x.exited).toMatchObject({ code: 0 });
  expect((await watcher.all()).map(stateOf)).toEqual(["WORKING"]);
});

test("SIGTERM ends a node whose database has gone silent", async () => {
  const cluster = createCluster(freshPostgres());
  const link = await databaseLink(cluster.store);
  const x = await cluster.node("x", { store: link.url });
  await startRelay(x);

  link.stall();
  expect(await x.kill("SIGTERM")).toMatchObject({ code: 0 });
});
