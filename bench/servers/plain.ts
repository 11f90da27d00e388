/** For the servers that are not built on an A2A library. */

import { createServer, type IncomingMessage, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

interface Envelope {
  id: number;
  params: { message: { messageId: string; parts: [{ text: string }] } };
}

export function listen(answer: RequestListener): void {
  const server = createServer(answer).listen(0, "127.0.0.1", () => {
    console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  });
}

export async function readSend(
  request: IncomingMessage,
): Promise<{ id: number; messageId: string; order: string }> {
  const { id, params } = (await json(request)) as Envelope;
  return { id, messageId: params.message.messageId, order: params.message.parts[0].text };
}
