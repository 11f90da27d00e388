/** Agents and set-ups that the server's tests share. */

import { describe } from "vitest";
import { forever } from "../support/gate.ts";
import { startServer } from "../support/server.ts";
import { RestWire, Wire } from "../support/wire.ts";

/** Declares tests once for each binding. `start` is `startServer`, with a `wire` that speaks it. */
export function overEachBinding(declare) {
  describe.each([
    ["JSON-RPC", Wire],
    ["HTTP+JSON", RestWire],
  ])("over %s", (_, Binding) => {
    const speaking = (started) => ({
      ...started,
      wire: new Binding(started.wire.url),
      restart: async (agents) => speaking(await started.restart(agents)),
    });
    declare(async (agents, options) => speaking(await startServer(agents, options)));
  });
}

export const echo = (task) => task.input.text;

export const hang = (task) => task.step("hang", forever);

export const askOnce = async (task) => (await task.ask("colour", "Which colour?")).text;

export async function askTwice(task) {
  const first = await task.ask("first", "First?");
  const second = await task.ask("second", "Second?");
  return `${first.text} ${second.text}`;
}

/** Streams the artifact "out": a text is appended, and a gate is waited at. */
export function writer(...script) {
  return (task) =>
    task.step("write", async (step) => {
      const out = step.artifact("out");
      for (const line of script) await (line.pass ? line.pass() : out.append(line));
    });
}

/** Takes the `x-user` header on trust. */
export const authenticate = ({ headers }) => headers["x-user"] && { id: headers["x-user"] };

export const as = (wire, user) => wire.with({ "x-user": user });

export const state = (task) => task.status.state.slice("TASK_STATE_".length);

export const said = (task) => task.history?.map((message) => message.parts[0].text);

export const isChunk = (text) => (event) => event.artifactUpdate?.artifact.parts[0].text === text;

export const range = (first, last) =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index);
