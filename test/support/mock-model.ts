import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "./listen.ts";

/**
 * An OpenAI-compatible chat API. `reply(body, count)` gives or yields what to stream: text,
 * `{ tool, input }`, or `{ finish }`. A number is an HTTP status to refuse with.
 */
export async function mockModel(reply) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    requests.push({ ...body, path: request.url, authorization: request.headers.authorization });
    const pieces = await reply(body, requests.length);
    if (typeof pieces === "number") return response.writeHead(pieces).end();

    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    let [finish, index] = ["stop", 0];
    for await (const piece of pieces) {
      if (piece.finish) {
        finish = piece.finish;
      } else if (piece.tool) {
        const call = { name: piece.tool, arguments: JSON.stringify(piece.input) };
        const tool_calls = [{ index, id: `call-${requests.length}-${index++}`, function: call }];
        send({ choices: [{ delta: { tool_calls } }] });
        finish = "tool_calls";
      } else {
        send({ choices: [{ delta: { content: piece } }] });
      }
    }
    send({ choices: [{ delta: {}, finish_reason: finish }] });
    if (body.stream_options?.include_usage) {
      send({ choices: [], usage: { prompt_tokens: 100, completion_tokens: 7 } });
    }
    response.end("data: [DONE]\n\n");
  });
  return { url: `${(await listen(server)).url}/v1`, requests };
}
