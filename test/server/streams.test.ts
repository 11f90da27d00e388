import { expect, onTestFinished, test, vi } from "vitest";
import { LogQueries } from "../../src/store/log.ts";
import { gate } from "../support/gate.ts";
import { artifactText, fold, generationOf, refusal, stateOf, statusText } from "../support/wire.ts";
import { askOnce, echo, hang, isChunk, overEachBinding, range, state, writer } from "./scene.ts";

const REPLAY = "urn:longhaul:replay";

overEachBinding((start) => {
  test("a stream is a Task, then numbered updates up to the terminal state", async () => {
    const { wire } = await start(echo);
    const stream = await wire.sendStream("hello");
    const events = await stream.all();

    expect(events.map((event) => Object.keys(event).join())).toEqual([
      "task",
      "statusUpdate",
      "artifactUpdate",
      "statusUpdate",
    ]);
    expect(events.map(stateOf)).toEqual(["SUBMITTED", "WORKING", undefined, "COMPLETED"]);
    expect(events.map(generationOf)).toEqual([1, 2, 3, 4]);
    expect(stream.ids).toEqual(["1", "2", "3", "4"]);
    expect(fold(events)).toEqual(await wire.get(events[0].task.id));
  });

  test("A1: a subscriber who comes back gets what it missed in the snapshot", async () => {
    const [away, back] = [gate(), gate()];
    const { wire } = await start(writer("a", away, "b", back, "c"));
    const first = await wire.sendStream();
    const { taskId } = (await first.until(isChunk("a"))).artifactUpdate;
    first.close();
    away.open();
    await expect.poll(async () => artifactText(await wire.get(taskId), "out")).toBe("ab");

    const second = await wire.subscribe(taskId);
    expect(artifactText((await second.next()).task, "out")).toBe("ab");
    back.open();
    expect(artifactText(fold(await second.all()), "out")).toBe("abc");
  });

  test("A2: a chunk committed while the snapshot is read appears exactly once", async () => {
    const [held, committed] = [gate(), gate()];
    const { wire } = await start(writer("a", held, "b", committed, "c"));
    const sender = await wire.sendStream();
    const { taskId } = (await sender.until(isChunk("a"))).artifactUpdate;

    const read = LogQueries.prototype.events;
    const spy = vi.spyOn(LogQueries.prototype, "events");
    onTestFinished(() => spy.mockRestore());
    spy.mockImplementation(async function (id, stretch) {
      // Only a snapshot reads from the beginning.
      if (stretch.after === 0) {
        spy.mockRestore();
        held.open();
        await sender.until(isChunk("b"));
      }
      return read.call(this, id, stretch);
    });

    const late = await wire.subscribe(taskId);
    committed.open();
    const events = await late.all();
    expect(artifactText(events[0].task, "out")).toBe("a");
    expect(artifactText(fold(events), "out")).toBe("abc");
  });

  test("A2: subscribers who join a busy task at any moment all end with the same task", async () => {
    let isWanted = true;
    const { wire } = await start((task) =>
      task.step("count", async (step) => {
        const out = step.artifact("out");
        for (let number = 0; isWanted; number++) {
          await out.append(`${number} `);
          await new Promise((resolve) => setTimeout(resolve, 1));
        }
      }),
    );
    const { id } = await wire.start();
    const streams = [];
    for (const _ of range(1, 12)) streams.push(await wire.subscribe(id));
    isWanted = false;

    const final = await wire.until(id, "COMPLETED");
    for (const stream of streams) {
      const events = await stream.all();
      const numbers = events.map(generationOf);
      expect(numbers).toEqual(range(numbers[0], final.metadata.generation));
      expect(fold(events)).toEqual(final);
    }
  });

  test("A3, A7: a cursor replays missed progress once and in order, each time it is sent", async () => {
    const done = gate();
    const { wire } = await start(async (task) => {
      for (const text of ["one", "two", "three"]) await task.progress(text);
      await task.step("hold", done.pass);
    });
    const { id } = await wire.start();
    await expect.poll(async () => statusText(await wire.get(id))).toBe("three");

    (await wire.replay(id, 2)).close();
    const stream = await wire.replay(id, 2);
    done.open();
    const events = await stream.all();
    expect(stream.response.headers.get("a2a-extensions")).toBe(REPLAY);
    expect(events.map(generationOf)).toEqual([3, 4, 5, 6]);
    expect(events.map((event) => statusText(event.statusUpdate))).toEqual([
      "one",
      "two",
      "three",
      undefined,
    ]);
  });

  test("A3: a cursor without the extension, or the extension without one, gets a snapshot", async () => {
    const { wire } = await start(hang);
    const { id } = await wire.start();
    for (const headers of [{ "last-event-id": "1" }, { "a2a-extensions": REPLAY }]) {
      const { task } = await (await wire.with(headers).subscribe(id)).next();
      expect(task.metadata).toEqual({ generation: 2 });
    }
  });

  test.each(["99", "-1", "abc", "1.5"])(
    "A3: the cursor %s cannot be replayed, so a snapshot signals the gap",
    async (cursor) => {
      const { wire } = await start(hang);
      const { task } = await (await wire.replay((await wire.start()).id, cursor)).next();
      expect(task.metadata).toEqual({ generation: 2, "urn:longhaul:gap": true });
    },
  );

  test("a replay that is up to date opens at once, and waits for the next event", async () => {
    const { wire } = await start(hang);
    const { id } = await wire.start();
    const stream = await wire.replay(id, 2);
    await wire.cancel(id);
    expect((await stream.all()).map(stateOf)).toEqual(["CANCELED"]);
  });

  test("A5: a finished task cannot be subscribed to, but a cursor is owed its ending", async () => {
    const { wire } = await start(echo);
    const { id } = await wire.send("hello");
    for (const subscribe of [() => wire.subscribe(id), () => wire.replay(id, 4)]) {
      expect(await refusal(subscribe())).toMatchObject({ reason: "UNSUPPORTED_OPERATION" });
    }
    expect((await (await wire.replay(id, 2)).all()).map(generationOf)).toEqual([3, 4]);
    expect(artifactText(await wire.get(id))).toBe("hello");
  });

  test("A6: when one of three watchers leaves, the others get the same events, then EOF", async () => {
    const held = gate();
    const { wire } = await start(writer(held, "a", "b", "c"));
    const { id } = await wire.start();
    const [leaver, ...stayers] = await Promise.all(range(1, 3).map(() => wire.subscribe(id)));
    leaver.close();
    held.open();

    const [one, other] = await Promise.all(stayers.map((stream) => stream.all()));
    expect(one).toEqual(other);
    expect(artifactText(fold(one), "out")).toBe("abc");
    expect(stateOf(one.at(-1))).toBe("COMPLETED");
  });

  test("B3, J5: a caller who hangs up, streaming or blocking, does not stop the task", async () => {
    const held = gate();
    const { wire } = await start(writer(held, "done"));
    (await wire.sendStream()).close();
    const giveUp = new AbortController();
    const message = { messageId: "1", role: "ROLE_USER", parts: [{ text: "go" }] };
    const blocking = refusal(wire.rpc("SendMessage", { message }, { signal: giveUp.signal }));
    await expect.poll(async () => (await wire.list()).totalSize).toBe(2);
    giveUp.abort();
    expect((await blocking).name).toBe("AbortError");

    held.open();
    for (const { id } of (await wire.list()).tasks) {
      expect(artifactText(await wire.until(id, "COMPLETED"), "out")).toBe("done");
    }
  });

  test("B4: GetTask is never behind an event that has arrived", async () => {
    const turns = range(1, 10).map(gate);
    const { wire } = await start(async (task) => {
      for (const turn of turns) {
        await task.progress("on");
        await turn.pass();
      }
    });
    const stream = await wire.sendStream();
    const { id } = (await stream.next()).task;
    for (let event = await stream.next(); event; event = await stream.next()) {
      expect((await wire.get(id)).metadata.generation).toBeGreaterThanOrEqual(generationOf(event));
      if (event.statusUpdate.status.message) turns[generationOf(event) - 3].open();
    }
    expect(stream.events).toHaveLength(13);
  });

  test("B6: a handler that throws fails its task everywhere, and only the log says why", async () => {
    const { wire, logs } = await start(() => {
      throw new Error("password=hunter2");
    });
    const events = await (await wire.sendStream()).all();
    const task = await wire.get(events[0].task.id);

    expect(events.map(stateOf)).toEqual(["SUBMITTED", "WORKING", "FAILED"]);
    expect(statusText(task)).toBe("The agent failed with an internal error");
    expect(JSON.stringify([events, task, await wire.send("again")])).not.toContain("hunter2");
    expect(JSON.stringify(logs)).toContain("hunter2");
  });

  test("B7: a reader that stalls holds nobody up, and catches up from the log with no holes", async () => {
    const held = gate();
    const chunks = range(1, 10_000).map((number) => `${number}`.padEnd(2000));
    const { wire } = await start(writer(held, ...chunks));
    const stalled = await wire.sendStream();
    const { id } = (await stalled.next()).task;
    const reader = await wire.subscribe(id);
    held.open();
    expect(stateOf((await reader.all()).at(-1))).toBe("COMPLETED");

    const logReads = vi.spyOn(LogQueries.prototype, "events");
    onTestFinished(() => logReads.mockRestore());
    const events = await stalled.all();
    expect(events.map(generationOf)).toEqual(range(1, 10_004));
    expect(artifactText(fold(events), "out") === chunks.join("")).toBe(true);
    // Of the 20 MB, what the socket did not take was not kept in memory.
    expect(logReads.mock.calls.length).toBeGreaterThan(1);
  });

  test("a send's stream ends at a question, and a subscription only at the end", async () => {
    const { wire } = await start(askOnce);
    const sent = await (await wire.sendStream()).all();
    expect(stateOf(sent.at(-1))).toBe("INPUT_REQUIRED");

    const taskId = sent[0].task.id;
    const watcher = await wire.subscribe(taskId);
    const answered = await (await wire.sendStream("red", { taskId })).all();
    expect(state(answered[0].task)).toBe("WORKING");
    expect(fold(answered)).toEqual(await wire.get(taskId));
    expect(fold(await watcher.all())).toEqual(fold(answered));
    expect(state(fold(answered))).toBe("COMPLETED");
  });

  test("J1: a silent task's stream carries comments, with headers that stop buffering", async () => {
    const { wire } = await start(hang, { heartbeat: "10ms" });
    const response = await wire.call("SubscribeToTask", { id: (await wire.start()).id });
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "content-type": "text/event-stream",
      "cache-control": "no-cache, no-transform",
      "x-accel-buffering": "no",
    });

    let text = "";
    for await (const bytes of response.body) {
      text += Buffer.from(bytes);
      if (text.endsWith(": ping\n\n".repeat(3))) break;
    }
    expect(text).toMatch(/^id: 2\ndata: .+\n\n(: ping\n\n){3,}$/);
  });

  test("K: an event is one id and one data line, whatever its text holds", async () => {
    const text = "a\n\ndata: {}\r\rid: 99\r\n: \u2028\u0085\0\ud800 😀";
    const { wire } = await start(echo);
    const { id } = await wire.send(text);
    const replaying = wire.with({ "a2a-extensions": REPLAY, "last-event-id": "0" });

    const body = await (await replaying.call("SubscribeToTask", { id })).text();
    expect(body).toMatch(/^(id: \d\ndata: \{[^\r\n]+\}\n\n){4}$/);
    expect(artifactText(fold(await (await wire.sendStream(text)).all()))).toBe(text);
  });

  test("K4: an event far larger than a subscriber's buffer arrives whole", async () => {
    const big = "é".repeat(3 * 1024 * 1024);
    const { wire } = await start(writer("a", big, "z"));
    const text = artifactText(fold(await (await wire.sendStream()).all()), "out");
    expect(text === `a${big}z`).toBe(true);
  });
});
