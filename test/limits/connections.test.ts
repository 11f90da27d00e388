/** What clients on bare sockets can do, and no HTTP library would. */

import dns from "node:dns";
import { once } from "node:events";
import { connect, isIP } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { echo, hang, range } from "../server/scene.ts";
import { startServer } from "../support/server.ts";

function open({ port }) {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  return socket;
}

const get = (path, version = "1.1") =>
  `GET ${path} HTTP/${version}\r\nHost: localhost\r\nA2A-Version: 1.0\r\n\r\n`;

test("requests that wait behind a stream on one connection are let go when it closes", async () => {
  const { server, wire } = await startServer(hang, { limits: { openRequests: 20 } });
  const { id } = await wire.start();
  const socket = open(server);
  socket.write(get(`/tasks/${id}:subscribe`).repeat(20));
  await once(socket, "data");
  await expect(wire.list()).rejects.toThrow("limits.openRequests");

  socket.destroy();
  await expect.poll(() => wire.list()).toHaveProperty("tasks");
  for (const _ of range(1, 20)) await wire.subscribe(id);
});

test("a request in HTTP/1.0, as nginx passes it on when told nothing, is a stranger's", async () => {
  const { server, wire } = await startServer(echo);
  await wire.send("go");
  const socket = open(server);
  socket.write(get("/tasks", "1.0"));
  expect(await text(socket)).toContain('"totalSize":0');
});

test("a server on localhost has no second listener, whose connections nothing would count or close", async () => {
  const { lookup } = dns;
  // As on a system where the name has two addresses.
  vi.spyOn(dns, "lookup").mockImplementation((host, options, done) =>
    host === "localhost" && options.all
      ? done(
          null,
          ["127.0.0.1", "::1"].map((address) => ({ address, family: isIP(address) })),
        )
      : lookup(host, options, done),
  );
  const { server, wire } = await startServer(() => "done", { host: "localhost" });
  await wire.send("go");

  const unused = ["127.0.0.1", "::1"].map((host) =>
    connect(server.port, host).on("error", () => {}),
  );
  onTestFinished(() => unused.forEach((socket) => void socket.destroy()));
  await expect.poll(() => unused.some((socket) => socket.connecting)).toBe(false);
  await server.close();
  await expect
    .poll(() => unused.map((socket) => socket.closed), { timeout: 5000 })
    .toEqual([true, true]);
});
