/** Someone else's agent, which names its files again each time that it is attached to. */

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { listen } from "../support/listen.ts";
import { mockCard, statusOf } from "../support/mock-agent.ts";
import { startServer } from "../support/server.ts";
import { foreignWithFiles, taskIn } from "./scene.ts";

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

test("a URL that the agent repeats from a caller is not fetched with the gateway's credentials", async () => {
  let task;
  const { url, fetched } = await foreignWithFiles((params) => {
    const parts = [...repeated(), `${url}/v1/%54asks/?pageSize=9`, `${url}/file?id=own`];
    if (params.message?.taskId) {
      const artifacts = [{ artifactId: "a", parts: parts.map((each) => ({ url: each })) }];
      task = taskIn("COMPLETED", { artifacts });
    }
    task ??= taskIn("", { status: statusOf("INPUT_REQUIRED", "More?") });
    return params.id ? task : { task };
  });
  const repeated = () => [`${url}/file?id=part`, `${url}/in%20text`, `${url}/answer`, "/data"];
  const remotes = { other: { url, credentials: "the-one-token-of-all-callers" } };
  const first = await startServer([], { remotes, gateway: { to: ["other"] } });
  const { id } = await first.wire.send([
    { url: "/x/../file?id=part#top" },
    { text: `Read this (${url}/in%20text).` },
    { data: { source: `${url}/data` } },
  ]);
  const { wire } = await first.restart();
  const { artifacts } = await wire.send([{ url: `${url}/answer` }], { taskId: id });

  expect(artifacts[0].parts.slice(0, 4).map((part) => part.url)).toEqual(repeated());
  expect([...new Set(fetched)]).toEqual(["/file?id=own"]);
});
