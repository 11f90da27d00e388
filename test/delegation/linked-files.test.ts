/** Someone else's agent, which names its files again each time that it is attached to. */

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { listen } from "../support/listen.ts";
import { mockCard, statusOf } from "../support/mock-agent.ts";
import { startServer } from "../support/server.ts";
import { taskIn } from "./scene.ts";

test.each([
  ["is unchanged is stored and shown once", "draft", ["draft"]],
  ["has gone from the agent is kept", undefined, ["draft"]],
  ["has changed under the same link is replaced", "final", ["draft", "final"]],
])("after a question and a restart, a file that %s", async (_, later, shown) => {
  let content = "draft";
  let status = statusOf("INPUT_REQUIRED", "Good?");
  let signature = 0;
  const { url } = await listen(
    createServer(async (request, response) => {
      if (request.url.startsWith("/file"))
        return response.writeHead(content ? 200 : 404).end(content);
      if (request.method === "GET")
        return response.end(JSON.stringify(mockCard(url, { capabilities: {} })));

      const { id, method, params } = await json(request);
      if (params.message?.taskId) [content, status] = [later, statusOf("COMPLETED")];
      const parts = [{ url: `${url}/file?sig=${signature++}` }];
      const task = taskIn("", { status, artifacts: [{ artifactId: "a", parts }] });
      const result = method === "GetTask" ? task : { task };
      response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
    }),
  );
  const first = await startServer([], { gateway: { to: [url] } });
  const { id } = await first.wire.send("go");
  const { wire } = await first.restart();
  await wire.send("yes", { taskId: id });

  const events = await (await wire.replay(id)).all();
  const parts = events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts ?? []);
  expect(await Promise.all(parts.map(async ({ url }) => (await fetch(url)).text()))).toEqual(shown);
});
