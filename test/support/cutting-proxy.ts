import { connect, createServer } from "node:net";
import { listen } from "./listen.ts";

/** Numbers from 0 up to 1 that depend only on the seed. */
export function seeded(seed) {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}

/**
 * A TCP proxy before a server on loopback. `allowance()` says how many bytes, counting both ways,
 * each new connection carries before it is cut; `cut()` cuts them all now, and while `isDown` is
 * set every new one is cut at once.
 */
export async function startCuttingProxy(target, allowance = () => Infinity) {
  const proxy = { cuts: 0, isDown: false };
  const server = createServer({ noDelay: true }, (client) => {
    if (proxy.isDown) return client.destroy();
    const upstream = connect({ host: "127.0.0.1", port: new URL(target).port, noDelay: true });
    let left = allowance();

    const carry = (from, to) => {
      from.on("data", (bytes) => {
        if (left <= 0) return;
        to.write(bytes.subarray(0, left));
        if ((left -= bytes.length) > 0) return;
        proxy.cuts++;
        to.end();
        from.resetAndDestroy();
      });
      from.on("error", () => {}).on("close", () => to.end());
    };
    carry(client, upstream);
    carry(upstream, client);
  });
  return Object.assign(proxy, await listen(server));
}
