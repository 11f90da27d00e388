/** What every store must do. It runs once on SQLite and once on PostgreSQL. */

import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseLocation } from "../../src/store/location.ts";
import { openStore } from "../../src/store/open.ts";
import { freshStore } from "../support/stores.ts";
import { creation, move, QUEUE, SCOPE, status } from "./commits.ts";

const CLAIM = { ...QUEUE, holder: "node", leaseMs: 60_000, limit: 100, crashes: [0, 99] };

async function open() {
  const store = await openStore(parseLocation(await freshStore()), Date.now);
  onTestFinished(() => store.close());
  const commit = async (one) => (await store.commit([one]))[0];
  const log = async (id) => {
    const rows = await store.log.events(id, { after: 0, maxBytes: 1e9 });
    return rows.flatMap((row) => row.payload.split("\n"));
  };
  return { store, commit, log };
}

describe("committing", () => {
  test("a new task has generation 1 and each event adds 1", async () => {
    const { store, commit, log } = await open();
    expect(await commit(creation("t"))).toMatchObject({ kind: "applied", generation: 1 });
    expect(await commit({ taskId: "t", events: ["a", "b", "c"] })).toMatchObject({ generation: 4 });
    expect(await commit({ taskId: "t", events: [], checkpoints: "[]" })).toMatchObject({
      generation: 4,
    });
    expect(await commit(move("t", "WORKING"))).toMatchObject({ generation: 5 });

    expect(await log("t")).toEqual(["created", "a", "b", "c", "WORKING"]);
    expect(await store.tasks.get("t")).toMatchObject({
      generation: 5,
      state: "TASK_STATE_WORKING",
    });
  });

  test("an id cannot be created twice, and the second try leaves nothing behind", async () => {
    const { store, commit, log } = await open();
    await commit(creation("t"));
    expect(await commit(creation("t", { owner: "bob" }, { sendKey: "k" }))).toEqual({
      kind: "refused",
    });
    expect((await store.tasks.get("t")).owner).toBe("ann");
    expect([await log("t"), await store.sends.find("k")]).toEqual([["created"], undefined]);
  });

  test("an unknown id is not found, and cannot be committed to", async () => {
    const { store, commit, log } = await open();
    expect(await store.tasks.get("nobody")).toBeUndefined();
    expect(await commit(move("nobody", "CANCELED"))).toEqual({ kind: "refused" });
    expect(await log("nobody")).toEqual([]);
  });

  test.each(["COMPLETED", "FAILED", "CANCELED", "REJECTED"])(
    "%s is final, and repeating it is harmless",
    async (state) => {
      const { store, commit, log } = await open();
      await commit(
        creation("t", {}, { schedule: { kind: "hold", holder: "node", leaseMs: 1000 } }),
      );
      await commit(move("t", state));
      const ended = await store.tasks.get("t");
      expect(ended).toMatchObject({ holder: null, dueAt: null });

      for (const late of [
        move("t", state),
        move("t", "WORKING"),
        { taskId: "t", events: ["chunk"] },
      ]) {
        expect(await commit(late)).toEqual({ kind: "refused" });
      }
      expect([await store.tasks.get("t"), await log("t")]).toEqual([ended, ["created", state]]);
    },
  );

  test("of many cancels at once, one wins", async () => {
    const { commit, log } = await open();
    await commit(creation("t"));
    const outcomes = await Promise.all(
      Array.from({ length: 8 }, () => commit(move("t", "CANCELED"))),
    );
    expect(outcomes.filter(({ kind }) => kind === "applied")).toHaveLength(1);
    expect(await log("t")).toEqual(["created", "CANCELED"]);
  });

  test("a conflict fails none of its batch-mates, and writes nothing of its own", async () => {
    const { store } = await open();
    await store.commit([creation("a"), creation("b"), creation("c")]);
    const stale = {
      checkpoints: "[1]",
      secret: { name: "n", sealed: "s" },
      sendKey: "k",
      ifVersion: 7,
    };
    const outcomes = await store.commit([
      creation("d"),
      move("c", "WORKING", { ifVersion: 1 }),
      move("b", "WORKING", stale),
      creation("a"),
    ]);

    expect(outcomes.map(({ kind }) => kind)).toEqual(["applied", "applied", "refused", "refused"]);
    expect([await store.log.checkpoints("b", 0, 99), await store.log.secrets("b")]).toEqual([
      [],
      [],
    ]);
    expect(await store.sends.find("k")).toBeUndefined();
  });

  test("a batch that throws applies nothing", async () => {
    const { store, commit } = await open();
    const secret = { name: "n", sealed: "s" };
    await commit(creation("z", {}, { secret }));
    await commit(creation("a"));
    await expect(
      store.commit([move("a", "WORKING"), move("z", "WORKING", { secret })]),
    ).rejects.toThrow();
    expect((await store.tasks.get("a")).generation).toBe(1);
  });

  test("an answer commits only while its own question is open, whatever streams meanwhile", async () => {
    const { commit } = await open();
    await commit(creation("t"));
    await commit({ taskId: "t", events: ["ask"], status: status("INPUT_REQUIRED", 1, "first") });
    await commit({ taskId: "t", events: ["chunk"] });

    const answer = (question) => commit(move("t", "WORKING", { ifQuestion: question }));
    expect(await answer("second")).toEqual({ kind: "refused" });
    expect(await answer("first")).toMatchObject({ kind: "applied", generation: 4 });
    expect(await answer("first")).toEqual({ kind: "refused" });
  });

  test("payloads come back exactly as they went in", async () => {
    const { store, commit, log } = await open();
    const awkward = JSON.stringify({ text: "nul\0 'q' \"d\" \\ $$ é 😀 \ud800 \u2028" });
    const big = "x😀".repeat(400_000);
    await commit(
      creation("t", { caller: awkward }, { events: [awkward, big], checkpoints: awkward }),
    );

    expect(await log("t")).toEqual([awkward, big]);
    expect((await store.log.checkpoints("t", 0, 1))[0].payload).toBe(awkward);
    expect((await store.tasks.get("t")).caller).toBe(awkward);
  });

  test("secrets go when their task ends", async () => {
    const { store, commit } = await open();
    await commit(creation("t", {}, { secret: { name: "n", sealed: "s" } }));
    expect(await store.log.secrets("t")).toHaveLength(1);
    await commit(move("t", "COMPLETED"));
    expect(await store.log.secrets("t")).toEqual([]);
  });

  test("the log is read in bounded stretches, with or without artifacts", async () => {
    const { store, commit } = await open();
    await commit(creation("t"));
    for (let row = 0; row < 5; row++) await commit({ taskId: "t", events: ["x".repeat(100)] });
    await commit(move("t", "WORKING"));

    const read = async (range) => (await store.log.events("t", range)).map((row) => row.generation);
    expect(await read({ after: 1, maxBytes: 1 })).toEqual([2]);
    expect(await read({ after: 1, maxBytes: 250 })).toEqual([2, 3, 4]);
    expect(await read({ after: 0, maxBytes: 250, skipArtifacts: true })).toEqual([1, 7]);
    expect(await read({ after: 7, maxBytes: 250 })).toEqual([]);
  });
});

describe("sends", () => {
  const reply = (id, sendKey) => ({
    sendKey,
    reply: { id, ...SCOPE, contextId: "c", createdAt: 1, payload: "é" },
  });

  test("a key makes one task or one reply, also within a batch", async () => {
    const { store, commit } = await open();
    const outcomes = await store.commit([
      creation("a", {}, { sendKey: "k" }),
      creation("b", {}, { sendKey: "k" }),
    ]);
    expect(outcomes.map(({ kind }) => kind).sort()).toEqual(["applied", "duplicate"]);
    expect(await commit(reply("r1", "k"))).toEqual({ kind: "duplicate" });
    expect(await store.tasks.count(SCOPE)).toBe(1);

    await commit(reply("r2", "other"));
    expect(await store.sends.find("other")).toMatchObject({ kind: "reply", targetId: "r2" });
    expect(await store.sends.repliesInContext(SCOPE, "c")).toEqual([reply("r2").reply]);
  });

  test("an old key is forgotten, unless its task is live", async () => {
    const { store, commit } = await open();
    await store.commit([
      creation("live", {}, { sendKey: "a" }),
      creation("done", {}, { sendKey: "b" }),
    ]);
    await commit(move("done", "COMPLETED"));

    await store.sends.forgetFrom(0, Date.now() - 60_000, 10);
    expect(await store.sends.find("b")).toBeDefined();
    const next = await store.sends.forgetFrom(0, Date.now() + 60_000, 2);
    expect(await store.sends.forgetFrom(next, Date.now() + 60_000, 1)).toBeUndefined();
    expect([await store.sends.find("a"), await store.sends.find("b")]).toMatchObject([
      {},
      undefined,
    ]);
  });
});

describe("listing", () => {
  test("every count agrees with its list as tasks are made, moved and removed", async () => {
    const { store, commit } = await open();
    const HOUR = 3_600_000;
    const states = ["WORKING", "INPUT_REQUIRED", "COMPLETED"];
    const times = [0, 1, 4999, 5000, 7000, HOUR - 1, HOUR, HOUR + 1, 2.5 * HOUR, 5 * HOUR];
    const changes = fc.tuple(fc.nat(29), fc.constantFrom(...states), fc.constantFrom(...times));
    const expectAgreement = async () => {
      for (const state of [undefined, ...states.map((name) => `TASK_STATE_${name}`)]) {
        for (const statusSince of [undefined, ...times]) {
          const filter = { ...SCOPE, state, statusSince };
          const { length } = await store.tasks.page(filter, 100);
          expect([filter, await store.tasks.count(filter)]).toEqual([filter, length]);
        }
      }
    };

    const ids = Array.from({ length: 30 }, (_, index) => `t${index}`);
    await store.commit(ids.map((id, index) => creation(id, index % 5 ? {} : { owner: "bob" })));
    for (const [index, state, at] of fc.sample(changes, { seed: 7, numRuns: 60 }))
      await commit(move(ids[index], state, { status: status(state, at) }));
    await expectAgreement();

    expect(await store.retention.removeTasks({ sentBefore: 1 }, ids.slice(0, 12))).toBe(12);
    await expectAgreement();
    const groups = await store.survey.countByState({});
    expect(groups.reduce((sum, { count }) => sum + count, 0)).toBe(18);
  });

  const ids = (rows) => rows.map((row) => row.id);

  test("filters by owner, agent, context, state and status time, newest first", async () => {
    const { store } = await open();
    await store.commit([
      creation("old", {}, { status: status("WORKING", 100) }),
      creation("new", {}, { status: status("COMPLETED", 300) }),
      creation("mid", { contextId: "d" }, { status: status("WORKING", 200) }),
      creation("timeless", {}, { status: status("WORKING", 0) }),
      creation("bobs", { owner: "bob" }),
      creation("elsewhere", { agent: "other" }),
    ]);

    for (const [filter, expected] of [
      [{}, ["new", "mid", "old", "timeless"]],
      [{ contextId: "d" }, ["mid"]],
      [{ state: "TASK_STATE_WORKING", contextId: "c" }, ["old", "timeless"]],
      [{ statusSince: 200 }, ["new", "mid"]],
      [{ statusSince: -5 }, ["new", "mid", "old"]],
    ]) {
      expect(ids(await store.tasks.page({ ...SCOPE, ...filter }, 10))).toEqual(expected);
      expect(await store.tasks.count({ ...SCOPE, ...filter })).toBe(expected.length);
    }
  });

  test("pages through tasks that share a time, each once, and is empty past the end", async () => {
    const { store } = await open();
    await store.commit([..."abcde"].map((id) => creation(id)));

    const pages = [await store.tasks.page(SCOPE, 2)];
    while (pages.at(-1).length > 0)
      pages.push(await store.tasks.page(SCOPE, 2, pages.at(-1).at(-1)));
    expect(pages.map(ids)).toEqual([["e", "d"], ["c", "b"], ["a"], []]);
  });
});

describe("leases", () => {
  const hold = (holder, leaseMs) => ({ schedule: { kind: "hold", holder, leaseMs } });
  const release = (dueAt) => ({ schedule: { kind: "release", dueAt } });

  test("only due tasks of the queue are claimed, longest due first, up to the limit", async () => {
    const { store } = await open();
    await store.commit([
      creation("second", {}, release(20)),
      creation("first", {}, release(10)),
      creation("parked", {}, release(Date.now() + 60_000)),
      creation("held", {}, hold("other", 60_000)),
      creation("stranded", { revision: "2" }, release(1)),
    ]);

    const claim = async (limit) =>
      (await store.leases.claim({ ...CLAIM, limit })).map((row) => row.id);
    expect([await claim(1), await claim(9), await claim(9)]).toEqual([["first"], ["second"], []]);
    expect(await store.leases.untilDue(QUEUE)).toBeGreaterThan(0);
    expect(await store.leases.untilDue({ ...QUEUE, agent: "none" })).toBeUndefined();
  });

  test("a claim can pass over more than a thousand callers", async () => {
    const { store } = await open();
    await store.commit(["0", "1000", "1001"].map((id) => creation(id, { owner: id })));
    const except = Array.from({ length: 1001 }, (_, n) => [`${n}`, `${n} `]);
    expect(await store.leases.claim({ ...CLAIM, except })).toMatchObject([{ id: "1001" }]);
  });

  test("nodes that claim together never take the same task", async () => {
    const { store } = await open();
    await store.commit(Array.from({ length: 200 }, (_, index) => creation(`t${index}`)));
    const claims = await Promise.all(
      [..."abcd"].map((holder) => store.leases.claim({ ...CLAIM, holder, limit: 50 })),
    );
    const claimed = claims.flat().map((row) => row.id);
    expect(new Set(claimed).size).toBe(claimed.length);
    expect(claimed).toHaveLength(200);
  });

  test("a lease that ran out counts as a crash, and its holder can neither write nor renew", async () => {
    const { store, commit } = await open();
    await commit(creation("t", {}, hold("dead", 0)));
    expect(await store.leases.claim({ ...CLAIM, crashes: [0, 0] })).toEqual([]);
    const [claimed] = await store.leases.claim(CLAIM);
    expect(claimed).toMatchObject({ holder: "node", epoch: 2, version: 2, crashes: 1 });

    expect(await commit(move("t", "COMPLETED", { ifVersion: 1 }))).toEqual({ kind: "refused" });
    await store.leases.renew("dead", ["t"], 0);
    expect(await store.tasks.get("t")).toEqual(claimed);

    await commit({ taskId: "t", events: [], ifVersion: 2, progressed: true });
    expect(await store.tasks.get("t")).toMatchObject({ crashes: 0, written: 3 });
  });

  test("renewing extends the leases that are named, and no others", async () => {
    const { store } = await open();
    await store.commit([
      creation("known", {}, hold("node", 0)),
      creation("forgotten", {}, hold("node", 0)),
    ]);
    await store.leases.renew("node", ["known"], 60_000);
    expect(await store.leases.claim(CLAIM)).toMatchObject([{ id: "forgotten" }]);
  });

  test("waking makes a parked task due, and leaves a running one with its holder", async () => {
    const { store } = await open();
    await store.commit([
      creation("parked", {}, release(Date.now() + 60_000)),
      creation("held", {}, hold("a", 60_000)),
    ]);
    await store.commit(
      ["parked", "held"].map((id) => move(id, "WORKING", { schedule: { kind: "wake" } })),
    );
    expect(await store.leases.claim(CLAIM)).toMatchObject([{ id: "parked", crashes: 0 }]);
  });
});
