import { ClientError } from "./errors.ts";

/** Without the quotes that "Copy as path" adds, or that a Windows shell leaves on. */
export function unquoted(text: string): string {
  return text.trim().replace(/^["'‘“](.*)["'’”]$/s, "$1");
}

/** An address as people type it: maybe quoted, maybe with no scheme. */
export function readAddress(address: string | URL): URL {
  const text = unquoted(`${address}`).replace(/^<(.*)>$/, "$1");
  // A URL would read the number as an IPv4 address.
  const [port] = /^\d+(?=$|[/?#])/.exec(text) ?? [];
  if (port) {
    throw new ClientError("INVALID_ADDRESS", `${port} is only a port, and not an agent's address`, {
      hint: `Name the host too, as in localhost:${port}`,
    });
  }

  const hasScheme = /^[a-z][a-z\d+.-]*:\/\//i.test(text);
  const whole = hasScheme ? text : `http://${text}`;
  // "http:/host" and "/path" would parse, as something that was not meant.
  const url =
    URL.canParse(whole) && !/^(https?:?\/(?!\/)|https?\/|[./])/i.test(text) && new URL(whole);

  if (!url || !/^https?:$/.test(url.protocol)) {
    const shown = JSON.stringify(text.replace(/[^/]*@/, "").slice(0, 200));
    throw new ClientError("INVALID_ADDRESS", `${shown} is not an agent's address`, {
      hint: "Use an HTTP URL such as https://agents.example.com/research or localhost:4100",
    });
  }
  url.hash = "";
  return hasScheme || isLocal(url) ? url : new URL(url.href.replace("http:", "https:"));
}

/** The address that a server listens on to be reached at all of its addresses. */
export function isWildcard({ hostname }: URL): boolean {
  return hostname === "0.0.0.0" || hostname === "[::]";
}

export function isLocal(url: URL): boolean {
  const loopback = /^((.+\.)?localhost\.?|127(\.\d+){3}|\[::1\]|\[::ffff:7f[\da-f]{2}:[\da-f]+\])$/;
  return isWildcard(url) || loopback.test(url.hostname);
}

/** `path` below a base URL, whether or not that ends in a slash. */
export function below(base: URL | string, path: string): URL {
  const url = new URL(base);
  url.pathname = url.pathname.replace(/\/+$/, "") + path;
  return url;
}

/** For messages. A query may hold a key or a signature. */
export function shown(url: URL): string {
  return url.origin + url.pathname;
}
