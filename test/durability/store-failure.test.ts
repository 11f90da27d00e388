import { expect, test } from "vitest";
import { ProtocolError } from "../../src/protocol/errors.ts";
import { Store } from "../../src/store/store.ts";
import { storeUnavailable } from "../../src/store/unavailable.ts";
import { Committer } from "../../src/tasks/committer.ts";
import { Feeds } from "../../src/tasks/feeds.ts";
import { creation } from "../store/commits.ts";
import { gate } from "../support/gate.ts";
import { capturedLog, startServer } from "../support/server.ts";
import { artifactText, stateOf, userMessage } from "../support/wire.ts";

function breakable() {
  const disk = { isBroken: false };
  const tamper = (adapter) => ({
    ...adapter,
    commit: (batch) =>
      disk.isBroken
        ? Promise.reject(new Error("disk I/O error at /secret/path"))
        : adapter.commit(batch),
  });
  return { disk, tamper };
}

test("B5: a send that cannot be saved gets an internal error, and nothing runs", async () => {
  const { disk, tamper } = breakable();
  let runs = 0;
  const { wire } = await startServer({ concurrency: 1, run: () => ++runs }, { tamper });

  disk.isBroken = true;
  await expect(wire.send("go")).rejects.toMatchObject({ code: -32603, message: "Internal error" });
  disk.isBroken = false;
  expect((await wire.send("go")).artifacts[0].parts).toEqual([{ data: 1 }]);
  expect((await wire.rpc("ListTasks", {})).totalSize).toBe(1);
});

test("B5: when writes fail mid-task, callers are told, the handler stops and nothing unsaved is said", async () => {
  const { disk, tamper } = breakable();
  const midway = gate();
  let first;
  const { wire } = await startServer(
    async (task) => {
      first ??= task;
      await task.step("write", (step) =>
        midway.pass().then(() => step.artifact("out").append("unsaved")),
      );
      return "done";
    },
    { tamper, lease: "500ms" },
  );
  const sending = wire.send("go").catch((error) => error);
  await midway.reached;
  const watcher = await wire.subscribe(first.id);

  disk.isBroken = true;
  midway.open();
  expect(await sending).toMatchObject({ code: -32603, data: [{ metadata: { taskId: first.id } }] });
  await expect(watcher.all()).rejects.toMatchObject({ code: -32603 });
  expect(watcher.events.map(stateOf)).toEqual(["WORKING"]);
  expect(first.signal.aborted).toBe(true);
  expect((await wire.get(first.id)).artifacts).toBeUndefined();

  disk.isBroken = false;
  expect(artifactText(await wire.until(first.id, "COMPLETED"))).toBe("done");
});

test("a commit whose outcome was lost is applied once, whether or not it had gone through", async () => {
  let commits = 0;
  const tamper = (adapter) => ({
    ...adapter,
    async commit(batch) {
      const turn = batch.some((commit) => commit.ifVersion) ? commits++ % 3 : 0;
      const outcomes = turn === 1 ? undefined : await adapter.commit(batch);
      if (turn > 0) throw new ProtocolError("UNAVAILABLE", "cut");
      return outcomes;
    },
  });
  const ran = [];
  const { wire } = await startServer(
    async (task) => {
      for (const name of "abcd") {
        await task.step(name, (step) => ran.push(name) && step.artifact(name).append(name));
      }
    },
    { tamper },
  );

  const task = await wire.until((await wire.start()).id, "COMPLETED");
  expect(task.artifacts.map(({ parts }) => parts[0].text)).toEqual([..."abcd"]);
  expect([ran, task.metadata.generation]).toEqual([[..."abcd"], 11]);
});

test("a commit that the database rejects fails alone", async () => {
  const { adapter } = await startServer(() => {});
  const store = new Store(adapter);
  const environment = { store, log: capturedLog().log };
  const committer = new Committer(environment, new Feeds(environment));

  const ids = ["before", "bad", "after"];
  const outcomes = await Promise.allSettled(
    ids.map((id) => {
      const { create, status } = creation(id, {
        agent: "other",
        createdAt: id === "bad" ? "x" : 1,
      });
      return committer.commit(create, () => ({ create, events: [{ json: "{}", status }] }));
    }),
  );
  expect(outcomes.map(({ value }) => value?.kind)).toEqual(["applied", undefined, "applied"]);
  expect((await store.tasks.versions(ids)).map(({ id }) => id).sort()).toEqual(["after", "before"]);
});

test("a crowd that commits without pause to a store in memory lets the event loop turn", async () => {
  const { adapter } = await startServer(() => {}, { store: "memory" });
  const environment = { store: new Store(adapter), log: capturedLog().log };
  const committer = new Committer(environment, new Feeds(environment));
  let [turns, commits] = [0, 0];
  const turn = () => ++turns < 5 && setImmediate(turn);
  setImmediate(turn);

  const crowd = Array.from({ length: 64 }, async (_, index) => {
    while (turns < 5 && ++commits < 20_000)
      await committer.commit({ id: `${index}` }, () => ({ events: [] }));
  });
  await Promise.all(crowd);
  expect(turns).toBe(5);
});

test("a cancel that was applied, though its answer was lost, reaches subscribers", async () => {
  let isLosing = false;
  const tamper = (adapter) => ({
    ...adapter,
    async commit(batch) {
      const outcomes = await adapter.commit(batch);
      if (isLosing) throw storeUnavailable(new Error("The thread died"), true);
      return outcomes;
    },
  });
  const { wire } = await startServer((task) => task.ask("q", "?"), { tamper });
  const { id } = await wire.send("go");
  const watcher = await wire.subscribe(id);

  isLosing = true;
  await expect(wire.cancel(id)).rejects.toMatchObject({ data: [{ reason: "UNAVAILABLE" }] });
  expect(stateOf((await watcher.all()).at(-1))).toBe("CANCELED");
});

test("a send whose task cannot be read back is told which task it made", async () => {
  let isDown = false;
  const plugin = {
    transformQuery: ({ node }) => node,
    transformResult: async ({ result }) => {
      if (isDown && result.rows[0]?.payload) throw storeUnavailable(new Error("No connection"));
      return result;
    },
  };
  const tamper = (adapter) => ({ ...adapter, db: adapter.db.withPlugin(plugin) });
  const { wire } = await startServer(() => "done", { tamper });
  const params = { message: userMessage("go") };
  const { task } = await wire.rpc("SendMessage", params);

  isDown = true;
  const named = { data: [{ reason: "UNAVAILABLE", metadata: { taskId: task.id } }] };
  await expect(wire.rpc("SendMessage", params)).rejects.toMatchObject(named);
  await expect(
    wire.stream("SendStreamingMessage", params).then((each) => each.all()),
  ).rejects.toMatchObject(named);
});
