import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { withoutLinks } from "./caller.ts";
import { randomOf } from "./random.ts";

/** A receiver that turns one post in ten away, and adds the others to their job's `posts`. */
export async function startWebhooks(seed) {
  const jobs = [];
  const random = randomOf(seed, "webhooks");

  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (!body || random.chance(0.1)) return response.writeHead(503).end();
    jobs[Number(request.url.slice(1))].posts.push(JSON.parse(withoutLinks(body)));
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    urlFor: (job) => `http://127.0.0.1:${server.address().port}/${jobs.push(job) - 1}`,
    stop: () => server.close().closeAllConnections(),
  };
}
