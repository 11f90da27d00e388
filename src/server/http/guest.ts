/** Our routes, under a path of someone else's server. */

import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { LonghaulError } from "../../protocol/errors.ts";
import { shuttingDown } from "../../tasks/runtime.ts";
import type { Entrance } from "../assembly.ts";
import { CLOSE_GRACE_MS } from "./listener.ts";

export interface Guest {
  /** For Express and `node:http`. A request outside the prefix goes to `next`, or gets 404. */
  readonly handler: (request: IncomingMessage, response: ServerResponse, next?: () => void) => void;
  /** For Fastify's `register`. */
  readonly plugin: (host: FastifyInstance) => Promise<void>;
}

/** What Express and its body parsers add. */
type Handled = IncomingMessage & { originalUrl?: string; body?: unknown };

export async function lodge(
  app: FastifyInstance,
  prefix: string,
  url: string,
): Promise<Guest & Entrance> {
  const open = new Set<ServerResponse>();
  let isClosed = false;

  app.addHook("preParsing", async (request, _reply, payload) => {
    if (isClosed) throw shuttingDown();
    return request.raw.readableEnded ? bodyAgain(request) : payload;
  });
  await app.ready();

  const handler: Guest["handler"] = (request: Handled, response, next) => {
    const whole = request.originalUrl ?? request.url ?? "";
    const rest = whole.slice(prefix.length);
    if (!whole.startsWith(prefix) || !/^($|[/?])/.test(rest)) {
      return next ? next() : void response.writeHead(404).end();
    }

    if (!response.destroyed) open.add(response.once("close", () => open.delete(response)));
    request.url = rest.startsWith("/") ? rest : `/${rest}`;
    app.routing(request, response);
  };

  const plugin: Guest["plugin"] = async (host) => {
    const outer = host.prefix.replace(/\/$/, "");
    if (!`${prefix}/`.startsWith(`${outer}/`)) {
      const problem = `The plugin is registered under "${outer}", but mounted at "${prefix}/"`;
      throw new LonghaulError("INVALID_OPTION", problem, {
        hint: "Make the path of publicUrl, or mount's prefix, the whole path that requests have",
      });
    }

    // Taken over before the host reads the body, so that its parsers and limits do not apply.
    host.addHook("onRequest", async (request, reply) => handler(request.raw, reply.hijack().raw));
    const inner = prefix.slice(outer.length);
    for (const path of [inner || "/", `${inner}/*`]) host.all(path, () => {});
  };

  async function close(): Promise<void> {
    isClosed = true;
    await app.close();
    const giveUp = setTimeout(() => {
      for (const response of open) response.destroy();
    }, CLOSE_GRACE_MS);
    await Promise.allSettled([...open].map((response) => once(response, "close")));
    clearTimeout(giveUp);
  }

  return { url, handler, plugin, close };
}

/** The body that one of the host's parsers has read already. */
function bodyAgain({ raw, headers }: FastifyRequest): Readable {
  const { body = "" } = raw as Handled;
  const text = typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const bytes = Buffer.from(text);
  headers["content-length"] = `${bytes.length}`;
  return Readable.from([bytes], { objectMode: false });
}
