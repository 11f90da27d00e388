/** Anonymous callers of an exposed server, from two addresses on loopback. */

import { hash } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { networkOf } from "../../src/server/auth/network.ts";
import { hang, range } from "../server/scene.ts";
import { startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";

/** The status of a stream, which stays open. It claims to be from somewhere new each time. */
async function stream(wire, localAddress, n = 0) {
  const headers = { ...wire.headers, "x-forwarded-for": `192.0.2.${n}` };
  const sending = request(`${wire.url}/message:stream`, { method: "POST", headers, localAddress });
  onTestFinished(() => void sending.destroy());
  sending.on("error", () => {}).end(JSON.stringify({ message: userMessage("go") }));
  return (await once(sending, "response"))[0].statusCode;
}

// Other systems have only one such address.
describe.runIf(process.platform === "linux")("one address", () => {
  test.each([
    ["hold all the open requests", { limits: { openRequests: 20 } }],
    ["use up the others' rate", { callerLimits: { requests: 18, per: "1h" } }],
  ])("cannot %s, whatever its headers say", async (_, options) => {
    const { wire } = await startServer(hang, options);
    for (const n of range(1, 18)) expect(await stream(wire, "127.0.0.1", n)).toBe(200);
    expect(await stream(wire, "127.0.0.1", 19)).toBe(429);
    expect(await stream(wire, "127.0.0.2")).toBe(200);
  });
});

describe("where a caller is taken to be", () => {
  const vault = { digest: (_, text) => hash("sha256", text) };
  const parties = (origins) => new Set(origins.map((origin) => networkOf(vault, origin))).size;
  const direct = (...addresses) => parties(addresses.map((address) => ({ address, headers: {} })));
  const forwarded = (...chains) =>
    parties(chains.map((chain) => ({ address: "::1", headers: { "x-forwarded-for": chain } })));

  test.each([
    ["its connection", direct],
    ["a proxy", forwarded],
  ])("by %s: one IPv6 network is one party, and so is one IPv4 address", (_, count) => {
    expect(count("2001:db8::1", "2001:db8:0:0:a:b:c:d", "2001:db8::2%br-0")).toBe(1);
    expect(count("2001:db8::1", "2001:db8::192.0.2.1", "2001:DB8::1")).toBe(1);
    expect(count("192.0.2.1", "::ffff:192.0.2.1")).toBe(1);
    expect(count("2001:db8::1", "2001:db8:0:1::1", "::ffff:192.0.2.1", "::ffff:192.0.2.2")).toBe(4);
  });

  test("only the last forwarded entry counts, without its port, and only if it is an address", () => {
    expect(forwarded("192.0.2.1", "192.0.2.9, 192.0.2.1", "x,192.0.2.1:443")).toBe(1);
    expect(forwarded("2001:db8::1", "[2001:db8::2]", "[2001:db8::3]:443")).toBe(1);
    expect(forwarded(undefined, "", "unknown", "192.0.2.1,", "[]:1", "1.2.3.999", "%")).toBe(1);
  });
});
