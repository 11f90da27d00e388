import { connect } from "longhaul/client";
import { describe, expect, test } from "vitest";
import {
  chunk,
  snapshot,
  startMockAgent,
  status,
  statusOf,
  taskOf,
} from "../support/mock-agent.ts";
import { failure, QUICK, readAll } from "../support/reader.ts";
import { fold } from "../support/wire.ts";

const REPLAYS = { capabilities: { streaming: true, extensions: [{ uri: "urn:longhaul:replay" }] } };
const POLLS = { capabilities: {} };
const at = (generation) => ({ metadata: { generation } });
const begins =
  (...events) =>
  (call) =>
    call.emit(snapshot("WORKING"), ...events).end();
const gives =
  (...task) =>
  (call) =>
    call.result(taskOf(...task));
const gaps = (calls) => calls.slice(1).map((call, index) => call.at - calls[index].at);

async function follow(script, options, card) {
  const mock = await startMockAgent(script, card);
  const agent = await connect(mock.url, { ...QUICK, ...options });
  return { mock, agent, handle: await agent.send("go") };
}

test("a stream that stays open after its task has ended is closed", async () => {
  const { mock, handle } = await follow({
    SendStreamingMessage: (call) => call.emit(snapshot("WORKING")),
  });
  const [call] = mock.callsTo("SendStreamingMessage");
  call.emit(status("COMPLETED"));
  await handle.result();
  await expect.poll(() => call.response.destroyed).toBe(true);
});

describe("reconnecting", () => {
  test("A4: a clean end of the stream is not the end of the task", async () => {
    const { mock, handle } = await follow({
      SendStreamingMessage: begins(chunk("a", { append: false })),
      SubscribeToTask: [
        (call) => call.emit(snapshot("WORKING", "a")).end(),
        (call) => call.emit(snapshot("WORKING", ["a", "b"]), chunk("c"), status("COMPLETED")),
      ],
      GetTask: gives("COMPLETED", "abc"),
    });
    expect(await readAll(handle)).toMatchObject({
      pieces: ["a", "b", "c"],
      states: ["WORKING", "COMPLETED"],
    });
    expect(mock.callsTo("SendStreamingMessage")).toHaveLength(1);
  });

  test.each([
    ["lost", [chunk("c")], "abc"],
    ["doubled", [chunk("a"), chunk("b"), chunk("c")], "abc"],
  ])("A2: a chunk that the agent %s beside its snapshot is put right", async (_, chunks, text) => {
    const { handle } = await follow({
      SendStreamingMessage: begins(),
      SubscribeToTask: (call) =>
        call.emit(snapshot("WORKING", "a"), ...chunks, status("COMPLETED")),
      GetTask: [gives("WORKING", "ab"), gives("COMPLETED", text)],
    });
    expect(await readAll(handle)).toMatchObject({ texts: { a: text }, replacements: 1 });
  });

  test.each([-32004, -32001, -32603])(
    "A5: a subscription refused with %i is settled by GetTask",
    async (code) => {
      const { handle } = await follow({
        SendStreamingMessage: begins(chunk("a", { append: false })),
        SubscribeToTask: (call) => call.error(code),
        GetTask: [gives("WORKING", "ab"), gives("COMPLETED", "abc")],
      });
      expect(await readAll(handle)).toMatchObject({
        pieces: ["a", "b", "c"],
        connections: ["reconnecting", "polling"],
      });
    },
  );

  test("A7: the cursor outlives a stream that brought nothing, and repeats are dropped", async () => {
    const { mock, handle } = await follow(
      {
        SendStreamingMessage: (call) =>
          call.emit(snapshot("WORKING", "a", at(6)), chunk("b", at(7))).drop(),
        SubscribeToTask: [
          (call) => call.emit().drop(),
          (call) => call.emit(chunk("b", at(7)), chunk("c", at(8)), status("COMPLETED", "", at(9))),
        ],
      },
      {},
      REPLAYS,
    );
    expect((await readAll(handle)).pieces).toEqual(["a", "b", "c"]);
    const asked = { "last-event-id": "7", "a2a-extensions": "urn:longhaul:replay" };
    expect(mock.callsTo("SubscribeToTask").map(({ headers }) => headers)).toMatchObject([
      asked,
      asked,
    ]);
  });

  test("A3: a gap in a replay is reconciled and reported", async () => {
    const gap = { metadata: { generation: 9, "urn:longhaul:gap": true } };
    const { handle } = await follow(
      {
        SendStreamingMessage: (call) => call.emit(snapshot("WORKING", "a", at(2))).end(),
        SubscribeToTask: (call) =>
          call.emit(snapshot("WORKING", "ab", gap), status("COMPLETED", "", at(10))),
      },
      {},
      REPLAYS,
    );
    expect(await readAll(handle)).toMatchObject({ pieces: ["a", "b"], warnings: ["gap"] });
  });

  test("another agent's `generation` is not taken for a cursor", async () => {
    const { handle } = await follow({
      SendStreamingMessage: begins(
        chunk("a", at(1)),
        chunk("b", at(1)),
        status("COMPLETED", "", at(1)),
      ),
    });
    expect((await handle.result()).text).toBe("ab");
  });

  test("O2: a task that the agent has forgotten is an error, and is not asked for again", async () => {
    const gone = (call) => call.error(-32001);
    const { mock, handle } = await follow({
      SendStreamingMessage: begins(),
      SubscribeToTask: gone,
      GetTask: gone,
    });
    expect(await failure(handle.result())).toMatchObject({ code: "TASK_NOT_FOUND", taskId: "t" });
    expect(mock.calls).toHaveLength(3);
  });

  test("an agent that stays away is given up on, and the handle can try again", async () => {
    let isDown = true;
    const unlessDown = (step) => (call) => (isDown ? call.vanish() : step(call));
    const { handle } = await follow(
      {
        SendStreamingMessage: begins(),
        SubscribeToTask: unlessDown((call) => call.error(-32004)),
        GetTask: unlessDown(gives("COMPLETED", "back")),
      },
      { giveUpAfter: 100 },
    );
    expect(await failure(handle.result())).toMatchObject({ code: "UNREACHABLE", taskId: "t" });
    isDown = false;
    expect((await handle.result()).text).toBe("back");
  });
});

describe("silence", () => {
  test("J3: a long run of body timeouts does not use up the client's patience", async () => {
    let streams = 0;
    const timingOut = async (url, init) => {
      const response = await fetch(url, init);
      if (!init.headers.get("accept").includes("event-stream") || ++streams > 40) return response;
      const reader = response.body.getReader();
      const cause = Object.assign(new Error("Body Timeout Error"), {
        code: "UND_ERR_BODY_TIMEOUT",
      });
      let reads = 0;
      const pull = async (controller) => {
        if (reads++ === 0) controller.enqueue((await reader.read()).value);
        else controller.error(new TypeError("terminated", { cause }));
      };
      return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), response);
    };
    const open = (call) => call.emit(snapshot(streams < 40 ? "WORKING" : "COMPLETED"));
    const { handle } = await follow(
      { SendStreamingMessage: open, SubscribeToTask: open },
      { fetch: timingOut, giveUpAfter: 50, attempts: 1 },
    );
    expect((await handle.result()).state).toBe("TASK_STATE_COMPLETED");
    expect(streams).toBe(41);
  });

  test("J4: a stream with no bytes is opened again, and then left for polling", async () => {
    const { handle } = await follow(
      {
        SendStreamingMessage: (call) => call.emit(snapshot("WORKING")),
        SubscribeToTask: () => {},
        GetTask: [gives("WORKING"), gives("COMPLETED", "polled")],
      },
      { idleTimeout: 50 },
    );
    const { updates, pieces, connections } = await readAll(handle);
    expect(updates[1].error.code).toBe("NO_RESPONSE");
    expect([pieces, connections]).toEqual([["polled"], ["reconnecting", "polling"]]);
  });

  test("J4: heartbeats hold off the idle timer, but are not taken for progress", async () => {
    const { handle } = await follow(
      {
        SendStreamingMessage: (call) => {
          const timer = setInterval(() => call.emit(": ping\n\n"), 10);
          call.emit(snapshot("WORKING")).response.on("close", () => clearInterval(timer));
        },
        SubscribeToTask: (call) => call.emit(snapshot("COMPLETED", "done")),
      },
      { idleTimeout: 400 },
    );
    const { updates, pieces } = await readAll(handle);
    expect(updates[1]).toEqual({ type: "connection", state: "reconnecting", error: undefined });
    expect(pieces).toEqual(["done"]);
  });

  test("a reader that pauses is not taken for an agent that is silent", async () => {
    const { mock, handle } = await follow(
      { SendStreamingMessage: (call) => call.emit(snapshot("WORKING")) },
      { idleTimeout: 500 },
    );
    const { connections } = await readAll(handle, async (_, { updates }) => {
      if (updates.length > 1) return;
      await new Promise((resolve) => setTimeout(resolve, 700));
      mock.calls[0].emit(status("COMPLETED"));
    });
    expect(connections).toEqual([]);
  });
});

describe("polling", () => {
  const accepts = (call) => call.result(snapshot("SUBMITTED"));

  test("J2, Q1: an agent with no streams is sent to without blocking, then polled", async () => {
    const script = {
      SendMessage: accepts,
      GetTask: [gives("WORKING", "a"), gives("WORKING", "a"), gives("COMPLETED", ["a", "b"])],
    };
    const { mock, handle } = await follow(script, {}, POLLS);
    expect(await readAll(handle)).toMatchObject({
      pieces: ["a", "b"],
      states: ["SUBMITTED", "WORKING", "COMPLETED"],
    });
    expect(mock.calls[0].params.configuration.returnImmediately).toBe(true);
  });

  test("a card that promises streams that the agent lacks is not believed twice", async () => {
    const { mock, agent, handle } = await follow({
      SendMessage: accepts,
      GetTask: gives("COMPLETED", "a"),
    });
    expect((await handle.result()).text).toBe("a");
    await agent.send("again");
    expect(mock.calls.map(({ method }) => method)).toEqual([
      "SendStreamingMessage",
      "SendMessage",
      "GetTask",
      "SendMessage",
    ]);
  });

  test("Retry-After is honoured", async () => {
    const busy = (call) => call.http(429, "", { "retry-after": "1" });
    const { mock, handle } = await follow(
      { SendMessage: accepts, GetTask: [busy, gives("COMPLETED")] },
      {},
      POLLS,
    );
    await handle.result();
    expect(gaps(mock.callsTo("GetTask"))[0]).toBeGreaterThan(990);
  });

  test("a Retry-After beyond the client's patience is thrown at once", async () => {
    const tomorrow = new Date(Date.now() + 86_400_000).toUTCString();
    const busy = (call) => call.http(503, "", { "retry-after": tomorrow });
    const { handle } = await follow({ SendMessage: accepts, GetTask: busy }, {}, POLLS);
    const error = await failure(handle.result());
    expect(error).toMatchObject({ code: "UNAVAILABLE", taskId: "t" });
    expect(error.retryAfter).toBeGreaterThan(80_000_000);
  });

  test("M1: a state that is not known is never success", async () => {
    const { handle } = await follow(
      { SendMessage: accepts, GetTask: gives("DONE") },
      { giveUpAfter: 100 },
      POLLS,
    );
    expect(await failure(handle.result())).toMatchObject({ code: "INVALID_RESPONSE", taskId: "t" });
  });
});

describe("artifacts", () => {
  const read = async (...events) => {
    const { handle } = await follow({
      SendStreamingMessage: (call) => call.emit(...events, status("COMPLETED")),
    });
    return { ...(await readAll(handle)), task: handle.task };
  };

  test("E1: they are told apart by id, not by name", async () => {
    const begin = (artifactId, text) =>
      chunk(text, { append: false, artifact: { artifactId, name: "same" } });
    const { texts } = await read(snapshot("WORKING"), begin("a", "1"), begin("b", "2"), chunk("x"));
    expect(texts).toEqual({ a: "1x", b: "2" });
  });

  test("E2: an append that comes before anything else is kept, with a warning", async () => {
    expect(await read(chunk("x"))).toMatchObject({
      texts: { a: "x" },
      warnings: ["unknown-target"],
    });
  });

  test("E3: a chunk without append replaces, and says so", async () => {
    const seen = await read(snapshot("WORKING", "old"), chunk("new", { append: undefined }));
    expect(seen).toMatchObject({ texts: { a: "new" }, replacements: 1 });
  });

  test("E4: the stream goes on after a last chunk, and a further chunk is warned of", async () => {
    const seen = await read(snapshot("WORKING", "a"), chunk("b", { lastChunk: true }), chunk("c"));
    expect(seen).toMatchObject({ texts: { a: "abc" }, warnings: ["after-last-chunk"] });
  });

  test("a snapshot that leaves artifacts out does not cause them to be shown again", async () => {
    const seen = await read(
      snapshot("WORKING", "a"),
      snapshot("WORKING", [], { artifacts: null }),
      snapshot("WORKING", "ab"),
    );
    expect(seen.pieces).toEqual(["a", "b"]);
  });

  test("D2: nothing counts after the first terminal state", async () => {
    const { task, states } = await read(
      snapshot("WORKING", "a"),
      status("CANCELED"),
      chunk("late"),
    );
    expect([states.at(-1), task.artifacts[0].parts]).toEqual(["CANCELED", [{ text: "a" }]]);
  });

  test("E5: a loop that comes after a long wait is given what it missed as one piece", async () => {
    const texts = Array.from({ length: 30_000 }, (_, index) => `${index} `);
    const { handle } = await follow({
      SendStreamingMessage: begins(...texts.map((text) => chunk(text)), status("COMPLETED")),
    });
    expect((await handle.result()).text).toBe(texts.join(""));

    const { pieces, events } = await readAll(handle);
    expect(pieces).toEqual([texts.join("")]);
    expect(fold(events).artifacts).toEqual(handle.task.artifacts);
  });
});

describe("questions", () => {
  const asks = status("INPUT_REQUIRED", "Why?");
  const paused = { status: statusOf("INPUT_REQUIRED", "Why?") };

  test.each(["closes", "stays open"])("G2: one is shown once by a stream that %s", async (way) => {
    const { mock, handle } = await follow({
      SendStreamingMessage: (call) => {
        call.emit(snapshot("WORKING"), asks, asks);
        if (way === "closes") call.end();
      },
    });
    expect((await readAll(handle)).said).toEqual(["Why?"]);
    expect(mock.calls).toHaveLength(1);
  });

  test("G2: waiting through one backs off from an agent that closes every stream", async () => {
    const closes = (call) => call.emit(snapshot("WORKING", [], paused)).end();
    const { mock, handle } = await follow(
      { SendStreamingMessage: closes, SubscribeToTask: closes },
      { retryDelay: 10, maxDelay: "1m" },
    );
    const seen = [];
    await failure(
      readAll(
        handle.updates({ untilEnd: true, timeout: 500 }),
        ({ text }) => void (text && seen.push(text)),
      ),
    );
    expect(seen).toEqual(["Why?"]);
    expect(mock.calls.length).toBeLessThan(10);
  });

  test("G4: an answer has the task's ids and a new messageId", async () => {
    const { mock, handle } = await follow({
      SendStreamingMessage: [
        begins(asks),
        (call) => call.emit(snapshot("WORKING", [], paused), status("COMPLETED", "Thanks")),
      ],
    });
    await handle.result();
    await handle.reply([{ text: "Because" }, { data: { my_key: 1 } }]);
    expect((await handle.result()).text).toBe("Thanks");

    const [first, second] = mock.calls.map(({ params }) => params.message);
    expect(second).toMatchObject({
      taskId: "t",
      contextId: "c",
      parts: [{}, { data: { my_key: 1 } }],
    });
    expect(second.messageId).not.toBe(first.messageId);
  });

  test("a message in answer to a reply is shown, and the question still stands", async () => {
    const { handle } = await follow({
      SendStreamingMessage: [
        begins(asks),
        (call) => call.emit({ message: statusOf("", "Pardon?").message }).end(),
      ],
      GetTask: gives("WORKING", [], paused),
    });
    await readAll(handle);
    await handle.reply("Mumble");
    expect((await readAll(handle)).updates[0]).toMatchObject({ type: "message", text: "Pardon?" });
    expect((await handle.result()).question.text).toBe("Why?");
  });
});

describe("cancelling", () => {
  const open = (call) => call.emit(snapshot("WORKING"));

  test.each([
    ["-32002", (call) => call.error(-32002)],
    ["-32001", (call) => call.error(-32001)],
    ["a lost response, then -32002", [(call) => call.vanish(), (call) => call.error(-32002)]],
  ])("D4: a cancel that meets %s is reported as done", async (_, CancelTask) => {
    const { handle } = await follow({
      SendStreamingMessage: open,
      CancelTask,
      GetTask: gives("CANCELED"),
    });
    expect((await handle.cancel()).status.state).toBe("TASK_STATE_CANCELED");
    expect((await failure(handle.result())).code).toBe("TASK_CANCELED");
  });

  test("D3: a cancel that has had no effect yet is not shown as having had one", async () => {
    const { mock, handle } = await follow({
      SendStreamingMessage: open,
      CancelTask: gives("WORKING"),
    });
    expect((await handle.cancel()).status.state).toBe("TASK_STATE_WORKING");
    mock.calls[0].emit(status("COMPLETED"));
    expect((await handle.result()).state).toBe("TASK_STATE_COMPLETED");
  });
});
