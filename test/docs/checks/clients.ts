/** Callers: each is given a real agent to call. */

import { createPublicKey } from "node:crypto";
import { Server } from "node:http";
import { apiKeys } from "longhaul";
import { connect } from "longhaul/client";
import { expect, onTestFinished, vi } from "vitest";
import { freePort } from "../../support/ports.ts";
import { startServer } from "../../support/server.ts";

const KEY = "a-key-that-is-long-enough";
const authenticate = apiKeys({ header: "Authorization", keys: [{ id: "ann", key: KEY }] });

const writes = () => "The report";

async function asksFirst(task) {
  return `The report: ${(await task.ask("approve", "Go on?")).text}`;
}

async function textFrom(agent) {
  return (await (await agent.send("go")).result()).text;
}

export const CLIENTS = {
  async "docs/client.md#the-client"(run) {
    const { server } = await startServer(asksFirst);
    const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
    const { text } = await run({
      replace: { "http://localhost:4100": server.url },
      keep: ["text"],
    });

    expect(text).toBe("The report: yes");
    expect(write).toHaveBeenCalledWith(text);
  },

  async "docs/client.md#carrying-on-elsewhere"(run) {
    const { server } = await startServer(asksFirst, { authenticate });
    const handle = await (await connect(server.url, { credentials: KEY })).send("go");
    await handle.result();
    const { resumed } = await run({ given: { handle, credentials: KEY }, keep: ["resumed"] });
    await resumed.reply("later");

    expect((await resumed.result()).text).toBe("The report: later");
  },

  async "docs/client.md#credentials"(run) {
    const { server } = await startServer(writes, { authenticate });
    const tokens = { get: async ({ force }) => (force ? KEY : "stale") };
    const { agent } = await run({ given: { url: server.url, tokens }, keep: ["agent"] });

    expect(await textFrom(agent)).toBe("The report");
  },

  async "docs/client.md#signed-cards"(run) {
    const { server } = await startServer(writes, { signCards: true });
    const replace = { "https://agents.example.com": server.url };
    const { agent } = await run({ replace, keep: ["agent"] });

    expect(await textFrom(agent)).toBe("The report");
  },

  async "docs/cards.md#signed-cards"(run) {
    const { server } = await startServer(writes, { signCards: true, authenticate });
    const { keys } = await (await fetch(`${server.url}/.well-known/card-keys.json`)).json();
    const findKey = vi.fn(async (kid) =>
      createPublicKey({ key: keys.find((key) => key.kid === kid), format: "jwk" }),
    );
    await run({ given: { url: server.url, findKey } });

    expect(findKey).toHaveResolved();
  },

  async "docs/following.md#poll"(run) {
    const { server } = await startServer(writes);
    const replace = { "http://localhost:4100": server.url, '"5s"': '"20ms"' };
    const { agent, text } = await run({ replace, keep: ["agent", "text"] });

    expect([agent.abilities.streams, text]).toEqual([false, "The report"]);
  },

  async "docs/grpc.md#calling"(run) {
    const { server } = await startServer({ name: "research", run: writes }, { grpcPort: 0 });
    const replace = { "https://agents.example.com": server.url };
    const { agent } = await run({ replace, keep: ["agent"] });

    expect([agent.endpoint.protocolBinding, await textFrom(agent)]).toEqual(["GRPC", "The report"]);
  },

  async "docs/webhooks.md#webhooks"(run) {
    const { server } = await startServer(writes, { webhooks: { allow: ["localhost"] } });
    const port = await freePort();
    const log = vi.spyOn(console, "log").mockReturnValue();
    const { contexts: receivers } = vi.spyOn(Server.prototype, "listen").mock;
    onTestFinished(() => void receivers[0]?.close());
    await run({
      replace: {
        "http://localhost:4100": server.url,
        "http://localhost:8080": `http://localhost:${port}`,
        "listen(8080": `listen(${port}`,
      },
    });

    await expect.poll(() => log.mock.lastCall?.at(-1)).toBe("TASK_STATE_COMPLETED");
  },
};
