import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { Connections } from "../../src/push/transport.ts";
import { listen } from "../support/listen.ts";

/** Posts to a loopback server under a name that only the given addresses can lead to. */
async function post(handler, signal = new AbortController().signal) {
  const connections = new Connections();
  onTestFinished(() => connections.close());
  const url = new URL((await listen(createServer(handler))).url);
  url.hostname = "hook.invalid";
  return connections.send({
    method: "POST",
    url,
    addresses: ["127.0.0.1"],
    headers: {},
    body: "{}",
    signal,
  });
}

test("it connects to the addresses that it is given, under the URL's name", async () => {
  const { text } = await post((request, response) => response.end(request.headers.host));
  expect(text).toMatch(/^hook\.invalid:\d+$/);
});

test("it follows no redirect", async () => {
  const paths = [];
  const reply = await post((request, response) => {
    paths.push(request.url);
    response.writeHead(307, { location: "/elsewhere" }).end();
  });
  expect([reply.status, paths]).toEqual([307, ["/"]]);
});

test("it reads only the beginning of a long reply, and keeps the status of one that is cut or stalls", async () => {
  expect(
    (await post((_, response) => response.write("x".repeat(1_000_000)))).text.length,
  ).toBeLessThan(200_000);
  const cut = await post((_, response) => response.write("x", () => response.destroy()));
  const stalled = await post((_, response) => response.write("x"));
  expect([cut.status, stalled.status]).toEqual([200, 200]);
});

test("an abort closes the connection", async () => {
  const abort = new AbortController();
  let isClosed = false;
  const silent = (request) => {
    request.socket.on("close", () => (isClosed = true));
    abort.abort();
  };
  await expect(post(silent, abort.signal)).rejects.toThrow("aborted");
  await expect.poll(() => isClosed).toBe(true);
});
