/** `longhaul/client`. What it does to a reply is part of the time. */

import { buffer } from "node:stream/consumers";
import type * as Client from "../../src/client/index.ts";
import { path } from "../harness/contenders.ts";
import { type Dial, type Request, type Result, unsupported } from "./line.ts";

// The built package, loaded by Node as the SDK is.
export const { connect } = (await import(path("../../dist/client/index.js"))) as typeof Client;

export const client: Dial = async ({ url }) => {
  const agent = await connect(url);

  async function answer(request: Request): Promise<Result> {
    const { method, params } = request;
    if (method === "GetTask") return { task: await agent.getTask(params.id) };
    if (method === "ListTasks") return agent.listTasks(params);
    if (method === "Fetch") {
      return { bytes: await buffer(await agent.download({ url: params.url })) };
    }
    if (!("message" in params)) return unsupported(request);

    const { parts, contextId } = params.message;
    const handle = await agent.send(parts, { contextId });
    return { task: (await handle.result()).task };
  }

  return {
    async call(request) {
      const result = await answer(request);
      return () => [result];
    },
    close() {},
  };
};
