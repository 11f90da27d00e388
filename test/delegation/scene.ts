import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect } from "vitest";
import { readSnapshot } from "../../src/tasks/reading.ts";
import { listen } from "../support/listen.ts";
import { mockCard, startMockAgent } from "../support/mock-agent.ts";
import { inspectStore, startServer } from "../support/server.ts";

/** The default policy, with its pauses cut short. */
export const QUICK = { retryDelay: 5, connectTries: 1 };

/** A Longhaul agent to delegate to, on a server of its own. */
export async function child(agent, options) {
  const running = await startServer(agent, options);
  const tasks = async () => (await running.wire.rpc("ListTasks", {})).tasks.reverse();
  const states = async () => (await tasks()).map(({ status }) => status.state.slice(11));
  return { ...running, url: running.wire.url, tasks, states };
}

/** A parent that delegates its input, and returns the result's text or the error's verdicts. */
export function parent(options, serverOptions, agent = {}) {
  const run = (task) =>
    task
      .delegate("job", {
        message: task.input.text,
        ...options,
        policy: { ...QUICK, ...options.policy },
      })
      .then(
        ({ text }) => text,
        (error) => error.tries?.map(({ verdict }) => verdict).join() ?? Promise.reject(error),
      );
  return startServer({ run, ...agent }, serverOptions);
}

/** The mirrors of a task's children, oldest first, each with what it knows of its hop. */
export async function mirrors(running, parentId) {
  const store = inspectStore(running);
  const rows = await store.families.children(parentId);
  const tasks = await Promise.all(
    rows.map(async (row) => (await readSnapshot({ store }, row)).task),
  );
  return tasks.map((task) => ({
    ...task,
    state: task.status.state.slice(11),
    ...task.metadata["urn:longhaul:remote"],
  }));
}

export async function untilMirrors(running, parentId, expected) {
  await expect.poll(() => mirrors(running, parentId)).toMatchObject(expected);
}

export const taskIn = (state, fields = {}) => ({
  id: "t",
  contextId: "c",
  status: { state: `TASK_STATE_${state}` },
  ...fields,
});
export const withText = (text) => ({ artifacts: [{ artifactId: "a", parts: [{ text }] }] });
export const rpcError = (code, message = "No") => Object.assign(new Error(message), { code });

/**
 * Someone else's agent, which by default does not stream. A method is given the parameters and
 * the mock's call. It gives its result, throws an `rpcError`, or answers by itself and gives nothing.
 */
export async function foreign(methods, card = {}) {
  const steps = Object.entries(methods).map(([name, method]) => [
    name,
    async (call) => {
      try {
        const result = await method(call.params, call);
        if (result) call.result(result);
      } catch ({ code, message }) {
        call.error(code, message);
      }
    },
  ]);
  const mock = await startMockAgent(Object.fromEntries(steps), { capabilities: {}, ...card });
  return { ...mock, count: (name) => mock.callsTo(name).length };
}

/** Someone else's agent that has a file at every URL. `answer` gives a call's result; `fetched` lists the files read. */
export async function foreignWithFiles(answer) {
  const fetched = [];
  const { url } = await listen(
    createServer(async (request, response) => {
      if (request.url.includes("agent-card"))
        return response.end(JSON.stringify(mockCard(url, { capabilities: {} })));
      if (request.method === "GET") return response.end(`${fetched.push(request.url)}`);

      const { id, params } = await json(request);
      response.end(JSON.stringify({ jsonrpc: "2.0", id, result: answer(params) }));
    }),
  );
  return { url, fetched };
}

export const agentSays = (text) => ({
  messageId: randomUUID(),
  role: "ROLE_AGENT",
  parts: [{ text }],
});
