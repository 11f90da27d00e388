/** One executor, served by the official SDK and by Longhaul, as the official client sees it. */

import { createServer } from "node:http";
import { setImmediate as tick } from "node:timers/promises";
import { AgentCard, Message, SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import { startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";
import { executorOf, textOf } from "./publisher.mjs";
import { agentOf, CARD } from "./scene.ts";

const EXTENSION = "https://example.com/timestamps";
const card = {
  ...CARD,
  capabilities: { streaming: true, extensions: [{ uri: EXTENSION }] },
  defaultInputModes: ["text"],
};

async function official(executor) {
  const app = express();
  const { url } = await listen(createServer(app));
  const supportedInterfaces = [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
  const full = AgentCard.fromJSON({ ...card, supportedInterfaces });
  const requestHandler = new DefaultRequestHandler(full, new InMemoryTaskStore(), executor);
  app.use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  return new ClientFactory().createFromAgentCard(full);
}

async function ours(executor) {
  const { server } = await startServer(agentOf(executor, {}, AgentCard.fromJSON(card)));
  return new ClientFactory().createFromUrl(server.url);
}

/** Leaves out ids, times, Longhaul's own metadata, and the history, whose differences are documented. */
function comparable(value) {
  const varies = /^(id|taskId|contextId|messageId|timestamp|history|generation|urn:longhaul:.*)$/;
  return JSON.parse(JSON.stringify(value), (key, member) =>
    varies.test(key) || (key === "metadata" && Object.keys(member).length === 0)
      ? undefined
      : member,
  );
}

function callerOf(client) {
  const request = (content, fields, more) =>
    SendMessageRequest.fromJSON({ message: userMessage(content, fields), ...more });
  return {
    async send(content = "go", fields = {}, more = {}, options = {}) {
      const result = await client.sendMessage(request(content, fields, more), options);
      return "status" in result ? Task.toJSON(result) : Message.toJSON(result);
    },
    async stream(content = "go") {
      const events = [];
      for await (const event of client.sendMessageStream(request(content)))
        events.push(StreamResponse.toJSON(event));
      return events;
    },
    get: async (id) => Task.toJSON(await client.getTask({ id })),
    cancel: async (id) => Task.toJSON(await client.cancelTask({ id })),
  };
}

/** Gives what the talk came to, having checked that it is the same on both. */
async function onBoth(makeExecutor, talk) {
  const results = [];
  for (const serve of [official, ours]) {
    const executor = makeExecutor();
    results.push(comparable(await talk(callerOf(await serve(executor)), executor)));
  }
  expect(results[1]).toEqual(results[0]);
  return results[1];
}

const running = (run) => () => executorOf(run);

test("a short task streams the same events", async () => {
  const events = await onBoth(
    running(({ begin, status, chunk, text }) => {
      begin();
      status("WORKING");
      chunk(text.toUpperCase(), { append: false, lastChunk: true });
      status("COMPLETED", "Done");
    }),
    (caller) => caller.stream([{ text: "hello", mediaType: "text/plain" }]),
  );
  expect(events).toHaveLength(4);
});

test("artifacts keep their ids, parts, metadata and extensions, and metadata reaches the task", async () => {
  const task = await onBoth(
    running(async ({ begin, status, chunk }) => {
      begin({
        metadata: { genre: "noir" },
        artifacts: [{ artifactId: "seed", parts: [{ text: "s" }] }],
      });
      await tick();
      status("WORKING", "Looking", { phase: 1 });
      const fields = { description: "Rows", metadata: { a: 1 }, extensions: [EXTENSION] };
      chunk([{ data: { row: 1 } }], { id: "rows", append: false, fields });
      chunk("draft", { id: "text", append: false });
      await tick();
      chunk([{ raw: "AAEC", filename: "a.bin" }, { url: "https://example.com/x" }], {
        id: "rows",
        lastChunk: true,
        fields: { metadata: { b: 2 } },
        metadata: { rows: 3 },
      });
      chunk("final", { id: "text", append: false });
      status("COMPLETED", [{ data: [1, 2] }], { phase: 2 });
    }),
    async (caller) => caller.get((await caller.send()).id),
  );
  expect(task.metadata).toEqual({ genre: "noir", phase: 2, rows: 3 });
  expect(task.artifacts.map(({ artifactId }) => artifactId)).toEqual(["seed", "rows", "text"]);
});

test("a bare Message is the reply, sent or streamed", async () => {
  const [sent] = await onBoth(
    running(async ({ reply, text }) => {
      await tick();
      reply(`You said ${text}`);
    }),
    async (caller) => [await caller.send("hi"), await caller.stream("hi")],
  );
  expect(sent).toEqual({ role: "ROLE_AGENT", parts: [{ text: "You said hi" }] });
});

test.each(["FAILED", "REJECTED", "CANCELED"])(
  "the executor may end a task as %s",
  async (state) => {
    const task = await onBoth(
      running(({ begin, status }) => {
        begin();
        status(state, "No");
      }),
      (caller) => caller.send(),
    );
    expect(task.status.state).toBe(`TASK_STATE_${state}`);
  },
);

test("one Task event may hold the whole result", async () => {
  const result = {
    status: { state: "TASK_STATE_COMPLETED" },
    artifacts: [{ artifactId: "a", parts: [{ text: "all" }] }],
  };
  const run = ({ begin }) => begin(result);
  expect(await onBoth(running(run), (caller) => caller.send())).toEqual(result);
});

test.each(["INPUT_REQUIRED", "AUTH_REQUIRED"])(
  "after %s, a follow-up gets the task as it was, with its history",
  async (state) => {
    const [, , last] = await onBoth(
      running(({ context: { task }, begin, status, chunk, text }) => {
        begin({ metadata: { kept: true } });
        if (!task) {
          status("WORKING", "Thinking");
          chunk([{ data: 1 }]);
          return status(state, "Which film?");
        }
        if (text === "Alien") return status("INPUT_REQUIRED", "Which year?");
        const seen = { ...comparable(Task.toJSON(task)), said: task.history.map(textOf) };
        // Not appended: after AUTH_REQUIRED, the SDK applies each event of a follow-up twice.
        chunk([{ data: seen }], { id: "seen", append: false });
        status("COMPLETED");
      }),
      async (caller) => {
        const first = await caller.send();
        const ids = { taskId: first.id };
        // An answer to AUTH_REQUIRED is given to the executor once, and is redacted after that.
        const second = state === "INPUT_REQUIRED" ? await caller.send("Alien", ids) : null;
        return [first, second, await caller.send("1979", ids)];
      },
    );
    const { said } = last.artifacts[1].parts[0].data;
    expect([...said.slice(0, 3), said.at(-1)]).toEqual(["go", "Thinking", "Which film?", "1979"]);
  },
);

test("what is published after INPUT_REQUIRED is not heard", async () => {
  const task = await onBoth(
    running(({ begin, status }) => {
      begin();
      status("INPUT_REQUIRED", "Which?");
      status("COMPLETED");
    }),
    async (caller) => caller.get((await caller.send()).id),
  );
  expect(task.status.state).toBe("TASK_STATE_INPUT_REQUIRED");
});

test("after AUTH_REQUIRED, an executor that gets its credential elsewhere carries on", async () => {
  let granted = gate();
  const task = await onBoth(
    running(({ begin, status, chunk }) => {
      granted = gate();
      begin();
      status("AUTH_REQUIRED", "Sign in");
      chunk([{ url: "https://example.com/login" }], { id: "login" });
      granted.pass().then(() => {
        status("WORKING");
        chunk("mail");
        status("COMPLETED");
      });
    }),
    async (caller) => {
      const { id } = await caller.send();
      await expect.poll(async () => (await caller.get(id)).artifacts).toHaveLength(1);
      expect((await caller.get(id)).status.state).toBe("TASK_STATE_AUTH_REQUIRED");
      granted.open();
      await expect.poll(async () => (await caller.get(id)).status.state).toMatch("COMPLETED");
      return caller.get(id);
    },
  );
  expect(task.artifacts).toHaveLength(2);
});

test("a call that waits in memory for the answer goes on publishing on its bus", async () => {
  const task = await onBoth(
    () => {
      const [answered, done] = [gate(), gate()];
      return executorOf(async ({ context, begin, status }) => {
        begin();
        if (context.task) {
          answered.open();
          return done.pass();
        }
        status("INPUT_REQUIRED", "Sure?");
        await answered.pass();
        status("COMPLETED", "From the first call");
        done.open();
      });
    },
    async (caller) => caller.send("yes", { taskId: (await caller.send()).id }),
  );
  expect(task.status.message.parts).toEqual([{ text: "From the first call" }]);
});

test("each send's extensions, configuration, metadata and references are in its context", async () => {
  const [first, second] = await onBoth(
    running(({ context: { request, context, referenceTasks }, begin, status }) => {
      begin();
      const data = {
        extensions: context.requestedExtensions ?? [],
        version: context.requestedVersion,
        user: [context.user.isAuthenticated, context.user.userName],
        modes: request.configuration?.acceptedOutputModes ?? [],
        beside: request.metadata ?? null,
        references: referenceTasks?.map(({ status }) => status.state) ?? null,
      };
      status("INPUT_REQUIRED", [{ data }]);
    }),
    async (caller) => {
      const other = await caller.send();
      const first = await caller.send(
        "go",
        { referenceTaskIds: [other.id] },
        { metadata: { turn: 1 }, configuration: { acceptedOutputModes: ["image/png"] } },
        { serviceParameters: { "A2A-Extensions": `${EXTENSION},urn:undeclared` } },
      );
      return [first, await caller.send("more", { taskId: first.id }, { metadata: { turn: 2 } })];
    },
  );
  expect(first.status.message.parts[0].data).toMatchObject({ extensions: [EXTENSION] });
  expect(second.status.message.parts[0].data).toMatchObject({ beside: { turn: 2 }, modes: [] });
});
