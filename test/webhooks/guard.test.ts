/** The address guard, with a stub resolver and a stub transport. No webhook here opens a socket. */

import { describe, expect, test } from "vitest";
import { Guard } from "../../src/push/guard.ts";
import { webhookOptions } from "../../src/push/options.ts";
import { askOnce, echo } from "../server/scene.ts";
import { startWithHook } from "../support/hook.ts";
import { movableClock, startServer } from "../support/server.ts";

const PUBLIC = "93.184.215.14";

function guardWith(options = {}, addresses = [PUBLIC]) {
  return new Guard(
    webhookOptions.parse({ resolve: async () => addresses, ...options }),
    movableClock(),
  );
}

const objection = (url, options) => guardWith(options).objection(new URL(url));

describe("I4: what a URL shows", () => {
  test.each(
    `localhost LOCALHOST. a.localhost db printer.local svc.internal 127.0.0.1 127.1 2130706433 0x7f.1
    0177.0.0.1 １２７.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1
    255.255.255.255 [::1] [::] [fe80::1] [fd00::1] [fec0::1] [::ffff:127.0.0.1] [::ffff:10.0.0.1]
    [::127.0.0.1] [64:ff9b::10.0.0.1] [2002:7f00:1::] [2001::1]`.split(/\s+/),
  )("%s is private", async (host) => {
    expect(await objection(`https://${host}/hook`)).toBe("names a private host");
  });

  test.each([
    "example.com",
    "example.com.:8443",
    PUBLIC,
    "[2606:4700::1111]",
    `[64:ff9b::${PUBLIC}]`,
  ])("%s is public, and needs HTTPS", async (host) => {
    expect(await objection(`https://${host}/`)).toBeUndefined();
    expect(await objection(`http://${host}/`)).toBe("uses plain HTTP");
  });

  test.each([
    ["localhost", "http://localhost:3000/", "http://127.0.0.1/"],
    [" LocalHost. ", "http://localhost/", "http://a.localhost/"],
    ["localhost:3000", "http://localhost:3000/", "http://localhost:3001/"],
    ["db:80", "http://db/", "https://db/"],
    ["http://10.0.0.5:8080/hook?a=1", "http://10.0.0.5:8080/other", "http://10.0.0.5/"],
    ["::1", "http://[0:0::1]:1/", "http://[::2]/"],
    ["[::1]:9", "http://[::1]:9/", "http://[::1]/"],
    ["*.corp.internal", "http://a.b.corp.internal/", "http://notcorp.internal/"],
    ["bücher.local", "http://xn--bcher-kva.local/", "http://bucher.local/"],
  ])("allowing %j admits %s and not %s", async (rule, admitted, refused) => {
    expect(await objection(admitted, { allow: [rule] })).toBeUndefined();
    expect(await objection(refused, { allow: [rule] })).toBe("names a private host");
  });

  test.each(["", "*", "10.0.0.0/8", "a,b", "a b", "a:99999", "ann@a"])(
    "%j is not a host to allow",
    (rule) => {
      expect(() => guardWith({ allow: [rule] })).toThrow("is not one HOST");
    },
  );

  test("a list of the only hosts refuses others, and does not open private ones", async () => {
    const options = { only: ["*.example.com", "10.0.0.1"], allow: ["localhost"] };
    expect(await objection("https://a.example.com/", options)).toBeUndefined();
    expect(await objection("http://localhost/", options)).toBeUndefined();
    expect(await objection("https://example.org/", options)).toContain("sends no webhooks to");
    expect(await objection("https://10.0.0.1/", options)).toBe("names a private host");
  });
});

describe("I4: at connect time", () => {
  const url = "https://hooks.example.com/in";

  test.each([[["10.0.0.1"]], [[PUBLIC, "::1"]], [["::ffff:192.168.0.1"]], [["fe80::1%eth0"]]])(
    "a name with the addresses %j is refused unless it is allowed",
    async (addresses) => {
      await expect(guardWith({}, addresses).addresses(new URL(url))).rejects.toThrow(
        "private address",
      );
      const allowing = guardWith({ allow: ["hooks.example.com"] }, addresses);
      expect(await allowing.addresses(new URL(url))).toEqual(addresses);
    },
  );

  async function stubbed(run, reply, more = {}) {
    const network = { addresses: [PUBLIC], calls: [], clock: movableClock() };
    const webhooks = {
      resolve: async () => network.addresses,
      transport: async (request) => network.calls.push(request) && reply(),
      ...more,
    };
    const running = await startServer(run, { webhooks, clock: network.clock });
    const errors = async (taskId, { server } = running) =>
      (await server.webhooks.ofTask(taskId)).map(({ attempts }) => attempts.at(-1)?.error);
    return { ...running, network, webhooks, errors };
  }

  test("a name that later resolves privately gets no more calls, inline or created", async () => {
    const { wire, network, errors } = await stubbed(askOnce, () => ({ status: 200 }));
    const { id: taskId } = await startWithHook(wire, { url });
    await expect.poll(() => network.calls).toHaveLength(3);
    await wire.rpc("CreateTaskPushNotificationConfig", { taskId, url });

    network.addresses = ["127.0.0.1"];
    network.clock.advance(60_000);
    await wire.send("red", { taskId });
    const refused = "hooks.example.com has the private address 127.0.0.1";
    await expect.poll(() => errors(taskId)).toEqual([refused, refused]);
    expect(network.calls.map(({ addresses }) => addresses)).toEqual(Array(3).fill([PUBLIC]));
  });

  test("a redirect is a failure, and is not followed", async () => {
    const { wire, network, errors } = await stubbed(echo, () => ({ status: 307 }));
    const { id } = await startWithHook(wire, { url });
    await expect.poll(() => errors(id)).toEqual(["HTTP 307: redirects are not followed"]);
    expect(new Set(network.calls.map((call) => call.url.href))).toEqual(new Set([url]));
  });

  test("a host that is no longer allowed is no longer called", async () => {
    const fail = () => Promise.reject(new Error("http://10.0.0.1/?key=SECRET"));
    const first = await stubbed(echo, fail, { allow: ["10.0.0.1"] });
    const { id } = await startWithHook(first.wire, { url: "http://10.0.0.1/?key=SECRET" });
    await expect.poll(() => first.errors(id)).toEqual(["The request failed"]);

    await first.server.close();
    first.webhooks.allow = [];
    first.network.calls.length = 0;
    const second = await first.restart();
    await expect.poll(() => first.errors(id, second)).toEqual(["The URL names a private host"]);
    expect(first.network.calls).toEqual([]);
  });
});
