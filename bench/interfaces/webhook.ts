/** A send that returns at once, and whose events come as posts. */

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { jsonRpc } from "./http.ts";
import { type Dial, unsupported } from "./line.ts";
import { listenAside } from "./listener.ts";

const PATIENCE_MS: number = 60_000;

export const ALLOW_RECEIVER: readonly string[] = ["--allow-webhook", "127.0.0.1"];

/** Its lines share one receiver. */
export async function webhookReceiver(): Promise<Dial> {
  const posts = new Map<string, string[]>();
  const receiver = createServer(async (request, response) => {
    const path = request.url as string;
    const body = await text(request);
    posts.get(path)?.push(body);
    response.end();
    if (body.includes("TASK_STATE_COMPLETED")) receiver.emit(path);
  });
  const origin = await listenAside(receiver.setMaxListeners(0));

  return async (server) => {
    const line = await jsonRpc(server);
    return {
      async call(request) {
        if (!("message" in request.params)) return unsupported(request);
        const { message } = request.params;
        const path = `/${message.messageId}`;
        const taskPushNotificationConfig = { url: origin + path };
        const configuration = { returnImmediately: true, taskPushNotificationConfig };

        const bodies: string[] = [];
        posts.set(path, bodies);
        const [accepted] = await Promise.all([
          line.call({ method: "SendMessage", params: { message, configuration } }),
          once(receiver, path, { signal: AbortSignal.timeout(PATIENCE_MS) }),
        ]);
        posts.delete(path);
        return () => accepted() && bodies.map((body) => JSON.parse(body));
      },
      close: line.close,
    };
  };
}
