import { once } from "node:events";
import { onTestFinished } from "vitest";

/** Puts a `node:net` or `node:http` server on a free loopback port until the test ends. */
export async function listen(server, port = 0) {
  const sockets = new Set();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
  });
  await once(server.listen(port, "127.0.0.1"), "listening");

  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  const close = () => {
    server.close();
    cut();
  };
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}`, cut, close };
}
