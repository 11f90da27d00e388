import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";

/** On loopback, without keeping the benchmark alive. Gives its URL. */
export async function listenAside(server: Server): Promise<string> {
  await once(server.unref().listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
