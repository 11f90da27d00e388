import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { databaseLink } from "../support/database-link.ts";
import { PASSWORD, query, startPostgres } from "../support/postgres.ts";
import { POSTGRES_URL } from "../support/stores.ts";
import { artifactText, fold, userMessage } from "../support/wire.ts";
import { chunksOf, createCluster, logOf, probe, ROUTES, startRelay } from "./cluster.ts";

const UNINTERRUPTED = ["x:first", "x:second", "x:third"];

describe.skipIf(!POSTGRES_URL)("database trouble", () => {
  let postgres = null;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres.stop());

  const untilReady = (node) => expect.poll(() => probe(node, "/readyz")).toEqual([200, "ready"]);

  describe.each(ROUTES)("with nodes %s", (_, route) => {
    test.each(["fast", "immediate"])(
      "through a restart (%s), callers are told to retry and running tasks carry on",
      async (mode) => {
        const cluster = createCluster(await route(await postgres.createDatabase()));
        const [x, y] = await cluster.nodes("x", "y");
        const parked = await x.wire.send("question");
        const id = await startRelay(x);
        const [near, far] = await Promise.all([x.wire.subscribe(id), y.wire.replay(id)]);
        await far.until((event) => event.artifactUpdate);

        await postgres.halt(mode);
        // The step ends while its result has nowhere to go.
        cluster.open("middle", "end");
        const [send, get, ready] = await Promise.all([
          y.wire.http("POST", "/message:send", { message: userMessage("quick") }),
          y.wire.get(id).catch((error) => error),
          probe(y, "/readyz"),
          expect(near.all()).rejects.toMatchObject({ data: [{ reason: "UNAVAILABLE" }] }),
        ]).finally(postgres.start);
        expect([send.status, send.headers.get("retry-after")]).toEqual([503, "1"]);
        expect(get).toMatchObject({ code: -32603, status: 503 });
        expect(ready).toEqual([503, "store unavailable"]);

        await Promise.all([x, y].map(untilReady));
        const log = await logOf(y, id);
        expect(chunksOf(log)).toEqual(["one ", "two ", "three from x", "", "x"]);
        expect(cluster.journal(id)).toEqual(UNINTERRUPTED);
        expect(artifactText(await y.wire.send("red", { taskId: parked.id }), "out")).toBe("red");
        expect(x.output.stderr + y.output.stderr).not.toContain(PASSWORD);

        // A stream that was reading as the database went is ended like the one beside the task.
        const resumed = await far.all().catch(() => log);
        expect(fold(resumed)).toEqual(fold(log));
      },
    );

    /** A database whose default is not to wait for the disk. */
    async function hastyCluster() {
      const database = await postgres.createDatabase();
      const name = new URL(database).pathname.slice(1);
      await query(postgres.url, `ALTER DATABASE ${name} SET synchronous_commit = off`);
      return createCluster(await route(database));
    }

    test("what callers were told survives a crash, though the default is synchronous_commit=off", async () => {
      const cluster = await hastyCluster();
      const x = await cluster.node("x");
      const task = await crashingAfter(cluster, () => x.wire.send("quick"));
      await expect.poll(() => x.wire.get(task.id)).toEqual(task);
    });

    test("so does a claim, or two nodes could be given the same version", async () => {
      const cluster = await hastyCluster();
      const x = await cluster.node("x");
      const { id } = await x.wire.start("silent");
      await x.kill("SIGTERM");

      await crashingAfter(cluster, async () => {
        const y = await cluster.node("y");
        await cluster.reached(id, "y:wait");
        await y.kill();
      });
      await expect
        .poll(() => cluster.sql("SELECT epoch::integer FROM $schema.tasks"))
        .toEqual([{ epoch: 2 }]);
    });
  });

  /** With the WAL writer stopped, a commit reaches the disk only if it insists. */
  async function crashingAfter(cluster, act) {
    const [{ pid }] = await cluster.sql(
      "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'",
    );
    // Stopped in the middle of a write, it would hold a lock that every commit needs.
    async function stopIfIdle() {
      process.kill(pid, "SIGSTOP");
      const idle = await cluster.sql(
        `SELECT FROM pg_stat_activity WHERE pid = ${pid} AND wait_event_type = 'Activity'`,
      );
      if (idle.length === 0) process.kill(pid, "SIGCONT");
      return idle;
    }
    await expect.poll(stopIfIdle).toHaveLength(1);
    const result = await act()
      .finally(() => cluster.sql("CREATE TABLE control ()"))
      .finally(() => process.kill(pid, "SIGKILL"));

    // This commit did not insist, and its loss shows that the crash was a real one.
    await expect.poll(() => cluster.sql("TABLE control").catch(({ code }) => code)).toBe("42P01");
    return result;
  }

  /** Node x is the last to come back from an outage that outlasted its lease. */
  async function expectTaskKept(cluster, y, x, id) {
    // This is resumed by a claim, made while the lease of x had run out.
    await y.wire.send("red", { taskId: (await y.wire.send("question")).id });
    x.child.kill("SIGCONT");
    cluster.open("middle", "end");

    await y.wire.until(id, "COMPLETED");
    expect(cluster.journal(id)).toEqual(UNINTERRUPTED);
  }

  const untilLeaseRunsOut = (cluster) =>
    expect
      .poll(() =>
        cluster.sql("SELECT FROM $schema.tasks WHERE due_at < extract(epoch FROM now()) * 1000"),
      )
      .toHaveLength(1);

  test("a node that starts just after an outage gives the others time to renew", async () => {
    const cluster = createCluster(await postgres.createDatabase());
    const x = await cluster.node("x", { lease: "1s" });
    const id = await startRelay(x);
    x.child.kill("SIGSTOP");
    await untilLeaseRunsOut(cluster);

    await expectTaskKept(cluster, await cluster.node("y"), x, id);
  });

  test("so does a node whose queries only hung, and never failed", async () => {
    const cluster = createCluster(await postgres.createDatabase());
    const link = await databaseLink(cluster.store);
    const [x, y, dead] = await Promise.all([
      cluster.node("x", { lease: "6s", agent: { concurrency: 1 } }),
      cluster.node("y", { lease: "6s", store: link.url }),
      cluster.node("dead", { lease: "1s" }),
    ]);
    const [id, orphan] = await Promise.all([startRelay(x), startRelay(dead)]);
    // Once y has taken a task over, it is past the patience that it starts with.
    await dead.kill();
    await cluster.reached(orphan, "y:second");
    await y.wire.cancel(orphan);

    link.stall();
    x.child.kill("SIGSTOP");
    await untilLeaseRunsOut(cluster);
    link.restore();

    await expectTaskKept(cluster, y, x, id);
  });

  test("when the database goes silent, a caller gets a retryable error, and the node recovers", async () => {
    const cluster = createCluster(await postgres.createDatabase());
    const link = await databaseLink(cluster.store);
    const x = await cluster.node("x", { store: link.url });
    const id = await startRelay(x);

    link.stall();
    cluster.open("middle", "end");
    await expect(x.wire.get(id)).rejects.toMatchObject({ code: -32603, status: 503 });
    expect(await probe(x, "/healthz")).toEqual([200, "alive"]);
    link.restore();

    expect(artifactText(await x.wire.until(id, "COMPLETED"), "out")).toBe("one two three from x");
    expect(cluster.journal(id)).toEqual(UNINTERRUPTED);
  });
});
