import { EventSourceParserStream } from "eventsource-parser/stream";
import { expect, onTestFinished } from "vitest";
import { startServer } from "../support/server.ts";

/** A client of a server's operator API. A refusal is given as its error, with its `status`. */
export function operatorOf({ url, operatorToken }, name) {
  const headers = { authorization: `Bearer ${operatorToken}`, "content-type": "application/json" };
  if (name) headers["longhaul-operator"] = name;
  const open = (path, init) => fetch(`${url}/dashboard/api/${path}`, { headers, ...init });
  const call = async (path, init) => {
    const response = await open(path, init);
    const body = await response.json();
    return response.ok ? body : { status: response.status, ...body.error };
  };

  return {
    open,
    get: (path) => call(path),
    post: (path, body = {}) => call(path, { method: "POST", body: JSON.stringify(body) }),
    ids: async (query) => (await call(`tasks?${query}`)).tasks.map(({ id }) => id),
    /** The change feed: what it has said so far, and the latest about one task. */
    async watch() {
      const hangUp = new AbortController();
      onTestFinished(() => hangUp.abort());
      const { body } = await open("changes", { signal: hangUp.signal });
      const said = [];
      const ended = body
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())
        .pipeTo(new WritableStream({ write: ({ data }) => void said.push(JSON.parse(data)) }))
        .then(
          () => "ended",
          () => "cut",
        );
      await expect.poll(() => said[0]).toEqual({ kind: "reset" });
      const latest = (id) =>
        said.flatMap(({ tasks = [] }) => tasks).findLast((task) => task.id === id);
      return { said, ended, latest };
    },
  };
}

export async function operated(agents, options) {
  const running = await startServer(agents, options);
  return { ...running, api: operatorOf(running.server, "Night shift") };
}

export const asks = async (task) => (await task.ask("approve", "May I?", { timeout: "7d" })).text;

export const entries = ({ timeline }, kind) => timeline.filter((entry) => entry.kind === kind);
