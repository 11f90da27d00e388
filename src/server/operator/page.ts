import { readFile } from "node:fs/promises";
import { extname } from "node:path";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";

export const DASHBOARD_PATH: string = "/dashboard";

/** The same folder from src/ and from dist/. */
const BUILT: URL = new URL("../../../dist/dashboard/", import.meta.url);

/** No segment starts with a dot, so no name leads out of the folder. */
const FILE_NAME: RegExp = /^(?:[\w-][\w.-]*\/)*[\w-][\w.-]*$/;

const TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".png": "image/png",
  ".ico": "image/x-icon",
  ".woff2": "font/woff2",
};

const HEADERS: Readonly<Record<string, string>> = {
  "content-security-policy": [
    "default-src 'self'",
    "img-src 'self' blob: data:",
    "media-src 'self' blob: data:",
    "object-src 'none'",
    "base-uri 'self'",
    "form-action 'self'",
    "frame-ancestors 'none'",
  ].join("; "),
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cache-control": "no-cache",
};

export function loginUrl(baseUrl: string, token: string, view: string): string {
  return `${baseUrl}${DASHBOARD_PATH}/${view}#token=${encodeURIComponent(token)}`;
}

/** Serves the built page, which holds no data and so needs no login. Any view's URL gives its index. */
export function routePage(app: FastifyInstance, folder: URL = BUILT): void {
  const load = (name: string): Promise<Buffer | undefined> =>
    readFile(new URL(name, folder)).catch(() => undefined);

  async function handler(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const { "*": name = "" } = request.params as Record<string, string>;
    const [path, query] = request.url.split("?");
    if (path === DASHBOARD_PATH)
      return reply.redirect(`${path.slice(1)}/${query ? `?${query}` : ""}`);

    reply.headers(HEADERS);
    const type = TYPES[extname(name)];
    const file = type && FILE_NAME.test(name) && (await load(name));
    // Their names hold a hash of their content.
    const isAsset = name.startsWith("assets/");
    if (file && isAsset) reply.header("cache-control", "public, max-age=31536000, immutable");
    if (file) return reply.type(type).send(file);
    if (isAsset) return reply.code(404).send("There is no such file. Reload the page.\n");

    const index = await load("index.html");
    if (index) return reply.type(TYPES[".html"] as string).send(based(index, path as string));
    return reply.code(503).send("The dashboard has not been built. Run `npm run build`.\n");
  }

  for (const url of [DASHBOARD_PATH, `${DASHBOARD_PATH}/*`])
    app.route({ method: ["GET", "HEAD"], url, handler });
}

/** Points the page back at its root by a relative address, since only the browser knows the whole path. */
function based(index: Buffer, path: string): string {
  const depth = path.split("/").length - 3;
  return index.toString().replace("<head>", `<head><base href="./${"../".repeat(depth)}">`);
}
