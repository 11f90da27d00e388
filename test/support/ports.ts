import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

/**
 * A port for a server that cannot pick its own, or must come back on the same one. It is below
 * the range that the system hands out, so no outgoing connection takes it in the meantime.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(12_000, 22_000);
    const server = createServer().listen(port, "127.0.0.1");
    const isFree = await once(server, "listening").then(
      () => true,
      () => false,
    );
    await new Promise((resolve) => server.close(resolve));
    if (isFree) return port;
  }
}
