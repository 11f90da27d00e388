/** Plays a ready-made stream in the shape of Longhaul's, so that only its reader is measured. */

import { randomUUID } from "node:crypto";
import { listen, readSend } from "./plain.ts";
import { chunkText, type Order } from "./work.ts";

const recordings: Map<string, Buffer> = new Map();

function record(id: number, { seed, chunks }: Order & { kind: "stream" }): Buffer {
  const [taskId, contextId] = [randomUUID(), randomUUID()];
  const frames: string[] = [];
  const add = (member: string, body: object): void => {
    const generation = frames.length + 1;
    const result = { [member]: { ...body, metadata: { generation } } };
    frames.push(`id: ${generation}\ndata: ${JSON.stringify({ jsonrpc: "2.0", id, result })}\n\n`);
  };

  add("task", { id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } });
  for (let index = 0; index < chunks; index++) {
    const artifact = { artifactId: "result", parts: [{ text: chunkText(seed, index) }] };
    add("artifactUpdate", { taskId, contextId, artifact, append: index > 0 });
  }
  add("statusUpdate", { taskId, contextId, status: { state: "TASK_STATE_COMPLETED" } });
  return Buffer.from(frames.join(""));
}

function card(url: string): string {
  return JSON.stringify({
    name: "recorded",
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: true, extensions: [{ uri: "urn:longhaul:replay" }] },
  });
}

listen(async (request, response) => {
  if (request.method === "GET") return void response.end(card(`http://${request.headers.host}`));

  const { id, order } = await readSend(request);
  const key = `${id} ${order}`;
  if (!recordings.has(key)) recordings.set(key, record(id, JSON.parse(order)));
  response.writeHead(200, { "content-type": "text/event-stream" }).end(recordings.get(key));
});
