import { execFile } from "node:child_process";
import { createServer } from "node:http";
import { promisify } from "node:util";
import express from "express";
import { connect, artifactText as textIn } from "longhaul/client";
import { createReceiver } from "longhaul/receiver";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { askOnce, echo, range, writer } from "../server/scene.ts";
import { gate } from "../support/gate.ts";
import { localWebhooks, startHook, startWithHook } from "../support/hook.ts";
import { listen } from "../support/listen.ts";
import { startMockAgent, status, taskOf } from "../support/mock-agent.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { movableClock, startServer } from "../support/server.ts";
import { artifactText, fold, generationOf, stateOf } from "../support/wire.ts";

const token = "t0ken";

/** A receiver, with what it has handed on and what went wrong. */
function receiving(agent, options = {}) {
  const seen = [];
  const errors = [];
  const onEvent = (notification) => seen.push(notification);
  const receiver = createReceiver({
    agent,
    token,
    onEvent,
    onError: (error) => errors.push(error),
    ...options,
  });
  const events = () => seen.map(({ event }) => event);

  return {
    ...receiver,
    seen,
    errors,
    events,
    until: (state) => expect.poll(() => events().map(stateOf)).toContain(state),
    /** Gives it a request directly, and gives the status. */
    async give({ headers, body }) {
      const request = new Request("http://receiver.test/hook", { method: "POST", headers, body });
      return (await receiver.fetch(request)).status;
    },
  };
}

/** A server's real posts about one task, kept so that a test can deliver them as it likes. */
async function recorded(run, state, options = {}) {
  const hook = await startHook();
  const running = await startServer(run, { ...localWebhooks(), ...options });
  const { id } = await startWithHook(running.wire, { ...hook, token });
  await hook.until(state);
  return { ...running, id, hook, posts: hook.posts, agent: running.server.url };
}

describe("with a Longhaul agent", () => {
  test.each([
    ["node:http", (receiver) => receiver.node],
    [
      "Express, after its body parser",
      (receiver) => express().use(express.json({ type: "*/*" }), receiver.node),
    ],
  ])(
    "on %s, it answers the challenge and hands on each event with its task, trace and time",
    async (_, mount) => {
      const words = range(1, 500).map((n) => `wört${n} `);
      const { wire, server } = await startServer(
        writer(...words),
        localWebhooks({ challenge: true }),
      );
      const agent = await connect(server.url);
      const fetches = vi.spyOn(agent, "getTask");
      const receiver = receiving(agent);
      const { url } = await listen(createServer(mount(receiver)));

      const traceId = "ab".repeat(16);
      const traced = wire.with({ traceparent: `00-${traceId}-${"cd".repeat(8)}-01` });
      const { id } = await startWithHook(traced, { url, token });
      await receiver.until("COMPLETED");

      const task = await wire.get(id);
      expect(fold(receiver.events()).artifacts).toEqual(task.artifacts);
      expect(receiver.seen.at(-1).task().artifacts).toEqual(task.artifacts);
      expect(receiver.seen.at(-1)).toMatchObject({
        taskId: id,
        traceId,
        type: "statusUpdate",
        time: new Date(task.status.timestamp),
      });
      expect(fetches).not.toHaveBeenCalled();
    },
  );

  test("I3: a post that comes twice, even at once, is handed on once", async () => {
    const { agent, posts, hook } = await recorded(writer("a", "b"), "COMPLETED");
    const receiver = receiving(agent);
    for (const post of [...posts, ...posts]) {
      expect(await Promise.all([receiver.give(post), receiver.give(post)])).toEqual([200, 200]);
    }
    expect(receiver.events()).toEqual(hook.events());
  });

  test("I3: after a gap it fetches the task, and text is neither lost nor doubled", async () => {
    const gates = range(1, 4).map(gate);
    const hook = await startHook();
    const script = writer("a", gates[0], "b", gates[1], "c", gates[2], "d", gates[3]);
    const { wire, server } = await startServer(script, localWebhooks());
    await startWithHook(wire, { ...hook, token });
    const receiver = receiving(server.url);
    const give = async (...places) => {
      await hook.asked(Math.max(...places) + 1);
      for (const place of places) expect(await receiver.give(hook.requests[place])).toBe(200);
      return artifactText(fold(receiver.events()), "out");
    };

    expect(await give(0, 1, 2)).toBe("a");
    gates[0].open();
    await hook.asked(4);
    gates[1].open();
    expect(await give(4, 3, 0)).toBe("abc");
    gates[2].open();
    expect(await give(5, 4)).toBe("abcd");
  });

  test("one that starts in the middle of a task is told the whole of it", async () => {
    const { agent, posts } = await recorded(writer("a", "b"), "COMPLETED");
    const receiver = receiving(agent);
    await receiver.give(posts.at(-1));
    expect(receiver.seen.map(({ type }) => type)).toEqual([
      "task",
      "artifactUpdate",
      "statusUpdate",
    ]);
    expect(artifactText(fold(receiver.events()), "out")).toBe("ab");
  });

  test("a restart at any post loses nothing, and what is said again replaces", async () => {
    const { agent, posts } = await recorded(writer("a", "b"), "COMPLETED");
    for (const cut of range(1, posts.length)) {
      const [before, after] = [receiving(agent), receiving(agent)];
      for (const post of posts.slice(0, cut)) await before.give(post);
      // The last one's answer was lost with the process, so it is posted again.
      for (const post of posts.slice(cut - 1)) expect(await after.give(post)).toBe(200);

      const task = fold([...before.events(), ...after.events()]);
      expect([task.status.state, artifactText(task, "out")]).toEqual([
        "TASK_STATE_COMPLETED",
        "ab",
      ]);
    }
  });

  test("statuses that queued for a webhook made in mid-task are all handed on", async () => {
    const { server } = await startServer(async (task) => {
      await task.ask("first", "One?");
      await task.progress("Between");
      await task.ask("second", "Two?");
      return "done";
    }, localWebhooks());
    const [agent, hook] = [await connect(server.url), await startHook()];
    const handle = await agent.send("go");
    await handle.result();
    await agent.createPushConfig({ taskId: handle.id, url: hook.url, token });
    for (const answer of ["1", "2"]) await handle.reply(answer).then(() => handle.result());
    await hook.until("COMPLETED");

    const receiver = receiving(agent);
    for (const post of [...hook.posts, ...hook.posts]) expect(await receiver.give(post)).toBe(200);
    const statuses = (events) =>
      events.flatMap((event) => (event.statusUpdate ?? event.task)?.status ?? []);
    expect(statuses(receiver.events())).toEqual(statuses(hook.events()));
    expect(fold(receiver.events()).artifacts).toEqual(handle.task.artifacts);
    expect(receiver.seen.at(-1).task().history).toEqual((await agent.getTask(handle.id)).history);
  });

  test("chunks that a fetch has run ahead of are not handed on again", async () => {
    const { agent, posts } = await recorded(writer("a", "b"), "COMPLETED");
    const receiver = receiving(agent);
    for (const post of posts.slice(1)) await receiver.give(post);
    expect(artifactText(fold(receiver.events()), "out")).toBe("ab");
    expect(stateOf(receiver.events().at(-1))).toBe("COMPLETED");
  });

  test("an event whose handler throws comes again, before any later one", async () => {
    const { wire, server } = await startServer(echo, localWebhooks());
    const tried = [];
    const receiver = receiving(server.url, {
      onEvent({ event }) {
        const isFirstTry = !tried.includes(generationOf(event));
        tried.push(generationOf(event));
        if (isFirstTry) throw new Error("Not now");
      },
    });
    await startWithHook(wire, { token, url: (await listen(createServer(receiver.node))).url });
    await expect.poll(() => tried).toEqual([1, 1, 2, 2, 3, 3, 4, 4]);
    expect(receiver.errors).toHaveLength(4);
  });

  test("forged, altered, misdirected and unexpected posts are refused", async () => {
    const { agent, posts, hook, id } = await recorded(askOnce, "INPUT_REQUIRED");
    const stranger = await recorded(askOnce, "INPUT_REQUIRED");
    const [post] = posts;
    const { "longhaul-signature": jwt, ...unsigned } = post.headers;
    const signed = (signature) => ({
      ...post,
      headers: { ...unsigned, "longhaul-signature": signature },
    });
    const none = Buffer.from('{"alg":"none"}').toString("base64url");

    for (const [status, given, options] of [
      [401, { ...post, headers: unsigned }],
      [401, { ...post, body: post.body.replace('"go"', '"no"') }],
      [401, signed(posts[1].headers["longhaul-signature"])],
      [401, signed(`${none}.${jwt.split(".")[1]}.`)],
      [401, stranger.posts[0]],
      [401, post, { token: "other" }],
      [401, post, { token: () => undefined }],
      [401, post, { url: "https://example.com/hook" }],
      [404, post, { expects: (taskId) => taskId !== id }],
      [413, post, { maxBodyBytes: 100 }],
    ]) {
      const receiver = receiving(agent, options);
      expect([await receiver.give(given), receiver.seen, receiver.errors]).toEqual([
        status,
        [],
        [],
      ]);
    }

    const strict = { url: `${hook.url}?a=1`, token: async (taskId) => taskId === id && token };
    expect(await receiving(agent, strict).give(post)).toBe(200);
  });

  test("a stale post is refused", async () => {
    const clock = movableClock();
    clock.advance(-2 * 60_000);
    const { agent, posts } = await recorded(echo, "COMPLETED", { clock });
    expect(await receiving(agent, { maxAge: "1m" }).give(posts[0])).toBe(401);
    expect(await receiving(agent, { maxAge: "10m" }).give(posts[0])).toBe(200);
  });

  test("keys that cannot be fetched ask for the post again, and do not call it forged", async () => {
    const { agent, posts, server } = await recorded(echo, "COMPLETED");
    const receiver = receiving(await connect(agent));
    await server.close();
    expect([await receiver.give(posts[0]), receiver.errors.length]).toEqual([503, 1]);
  });

  test("a challenge without credentials is not echoed", async () => {
    const { server } = await startServer(echo);
    const asked = await receiving(server.url).fetch(
      new Request("http://receiver.test/?validationToken=abc"),
    );
    expect(asked.status).toBe(401);
  });

  test("it forgets the tasks that it heard of longest ago", async () => {
    const { agent, wire, hook, posts } = await recorded(askOnce, "INPUT_REQUIRED");
    await startWithHook(wire, { ...hook, token });
    await hook.asked(4);
    const receiver = receiving(agent, { maxTasks: 1 });
    for (const place of [0, 0, 3, 0]) await receiver.give(hook.requests[place]);
    expect(receiver.events()).toEqual([posts[0].event, hook.requests[3].event, posts[0].event]);
  });
});

describe("with an agent on the official SDK", () => {
  async function startSdk(run) {
    const quiet = vi.spyOn(console, "info").mockImplementation(() => {});
    onTestFinished(() => quiet.mockRestore());
    return connect((await startSdkAgent(run, { streaming: true, pushNotifications: true })).url);
  }

  function counting(middle) {
    return async (turn) => {
      turn.status("WORKING");
      for (const n of range(1, 20)) {
        turn.chunk(`${n} `, { append: n > 1 });
        if (n === 10) await middle.pass();
      }
      turn.status("COMPLETED");
    };
  }
  const upTo = (last) => `${range(1, last).join(" ")} `;
  const textOf = (receiver) => fold(receiver.events()).artifacts?.map(textIn).join();

  test.each([
    ["a token", { token }],
    ["credentials", { authentication: { scheme: "Bearer", credentials: token } }],
  ])("its unsigned posts, with %s, give the text once", async (_, config) => {
    const middle = gate();
    const agent = await startSdk(counting(middle));
    const receiver = receiving(agent);
    const { url } = await listen(createServer(receiver.node));
    await agent.send("go", { pushConfig: { url, ...config } });

    await expect.poll(() => textOf(receiver)).toBe(upTo(10));
    middle.open();
    await receiver.until("COMPLETED");
    expect([textOf(receiver), receiver.errors]).toEqual([upTo(20), []]);
    // The SDK logs each post that was accepted.
    await expect.poll(() => console.info).toHaveBeenCalledTimes(23);
  });

  test("I3: a post is only a signal, so repeats, disorder and what it claims change nothing", async () => {
    const middle = gate();
    const [agent, hook] = [await startSdk(counting(middle)), await startHook()];
    await agent.send("go", { pushConfig: { url: hook.url, token } });
    await hook.asked(12);
    const [post] = hook.requests.slice(-1);
    const { taskId } = post.event.artifactUpdate;

    const receiver = receiving(agent);
    const fetches = vi.spyOn(agent, "getTask");
    const message = { messageId: "m", taskId, role: "ROLE_AGENT", parts: [{ text: "hi" }] };
    const bodies = [
      post.body.replace("10 ", "lie"),
      JSON.stringify({ taskId }),
      JSON.stringify({ message }),
    ];
    const posts = [...hook.requests.toReversed(), ...bodies.map((body) => ({ ...post, body }))];
    expect(new Set(await Promise.all([...posts, ...posts].map(receiver.give)))).toEqual(
      new Set([200]),
    );

    const [messages, updates] = [true, false].map((is) =>
      receiver.events().filter((event) => "message" in event === is),
    );
    expect(textIn(fold(updates).artifacts[0])).toBe(upTo(10));
    expect(messages).toEqual([{ message }]);
    expect(fetches.mock.calls.length).toBeLessThan(posts.length);

    expect(await receiver.give({ body: post.body })).toBe(401);
    for (const body of ["", "[]", "<html>", '{"statusUpdate":{}}']) {
      expect(await receiver.give({ ...post, body })).toBe(400);
    }
    expect(await receiving(agent, { token: undefined, expects: () => true }).give(post)).toBe(503);
  });

  test("an ending that is posted before it can be read is waited for", async () => {
    const middle = gate();
    const agent = await startSdk(counting(middle));
    const { id: taskId } = await agent.send("go");
    const receiver = receiving(agent);
    const fetches = vi.spyOn(agent, "getTask");

    const body = JSON.stringify({
      statusUpdate: { taskId, status: { state: "TASK_STATE_COMPLETED" } },
    });
    const answered = receiver.give({ headers: { authorization: `Bearer ${token}` }, body });
    await expect.poll(() => fetches.mock.settledResults[0]?.type).toBe("fulfilled");
    middle.open();
    expect([await answered, textOf(receiver)]).toEqual([200, upTo(20)]);
  });
});

test("a question that is posted before it can be read is waited for", async () => {
  const GetTask = ["WORKING", "INPUT_REQUIRED"].map(
    (state) => (call) => call.result(taskOf(state)),
  );
  const receiver = receiving((await startMockAgent({ GetTask })).url);
  const body = JSON.stringify(status("INPUT_REQUIRED"));
  expect(await receiver.give({ headers: { authorization: `Bearer ${token}` }, body })).toBe(200);
  expect(receiver.events().map(stateOf)).toEqual(["INPUT_REQUIRED"]);
});

test("a receiver that would take anyone's task cannot be made", () => {
  for (const token of [undefined, ""]) {
    expect(() => receiving("https://example.com", { token })).toThrow("Invalid option token");
  }
});

test("the package's receiver loads no server code", async () => {
  const hook = `import { writeSync } from "node:fs";
  export const resolve = async (name, context, next) => {
    const found = await next(name, context);
    writeSync(1, found.url + "\\n");
    return found;
  }`;
  const script = `(await import("node:module")).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    await import("longhaul/receiver");`;
  const { stdout } = await promisify(execFile)(process.execPath, [
    "--input-type=module",
    "-e",
    script,
  ]);

  const places = stdout
    .trim()
    .split("\n")
    .map((url) => /.*\/node_modules\/([^/]+)|.*\/dist\/([^/]+)/.exec(url)?.slice(1).join(""));
  expect(places).toContain("receiver");
  for (const place of ["server", "push", "tasks", "store", "agent", "fastify", "kysely", "pino"]) {
    expect(places).not.toContain(place);
  }
});

test.each([
  ["values", () => new Array(1_000_000).fill(0)],
  ["keys", () => Object.fromEntries(range(1, 120_001).map((n) => [`k${n}`, 0]))],
])(
  "a crowd of JSON %s is parsed only for a sender that is known before its body is",
  async (_, crowd) => {
    const mock = await startMockAgent({ GetTask: (call) => call.result(taskOf("WORKING")) });
    const body = JSON.stringify({ taskId: "t", crowd: crowd() });
    const post = { headers: { authorization: `Bearer ${token}` }, body };

    expect(await receiving(mock.url, { token: () => token }).give(post)).toBe(413);
    expect(await receiving(mock.url).give(post)).toBe(200);
  },
);
