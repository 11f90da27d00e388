import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { listen } from "../support/listen.ts";

export const CONFIG = fileURLToPath(new URL("config.mjs", import.meta.url));

export const plant = (names) =>
  Object.fromEntries(names.split(" ").map((name) => [name, `s${randomBytes(16).toString("hex")}`]));

/** Each secret that a place holds, as it is or in base64 or hex, with the text before it. */
export function leaks(secrets, places) {
  return Object.entries(places).flatMap(([place, found]) =>
    Object.entries(secrets).flatMap(([name, secret]) =>
      ["utf8", "base64url", "hex"]
        .map((encoding) => found.indexOf(Buffer.from(secret).toString(encoding).slice(0, -2)))
        .filter((at) => at >= 0)
        .map((at) => `${name} in ${place}, after ${found.slice(Math.max(at - 150, 0), at)}`),
    ),
  );
}

/** Adds every span to `places.traces`. Gives the variables that send a server's spans here. */
export async function collectTraces(places) {
  const collector = await listen(
    createServer(async (request, response) => {
      const spans = await text(request);
      places.traces += spans;
      response.end("{}");
    }),
  );
  return { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" };
}
