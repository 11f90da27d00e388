/** What the official Python SDK needs of a signed card. It is not run here. */

import { createLocalJWKSet, flattenedVerify } from "jose";
import { apiKeys } from "longhaul";
import { expect, test } from "vitest";
import { oldWire } from "../legacy/scene.ts";
import { startServer } from "../support/server.ts";

const key = "a-key-that-is-too-long-to-be-guessed";

async function signing(agent, options) {
  const { server, wire } = await startServer(
    { run() {}, ...agent },
    { signCards: true, ...options },
  );
  const get = async (name) => (await fetch(`${server.url}/.well-known/${name}.json`)).json();
  return { url: server.url, wire, card: await get("agent-card"), keys: await get("card-keys") };
}

test("a card has no number of ours, since that SDK would write 1 as 1.0", async () => {
  const { card } = await signing({}, { retention: [{ after: "2d" }] });
  const types = new Set();
  JSON.stringify(card, (_, value) => types.add(typeof value) && value);
  expect([...types].sort()).toEqual(["boolean", "object", "string"]);
});

test("a card with the fields of 0.3 is signed in that SDK's 0.3 form too", async () => {
  const { url, wire, card, keys } = await signing(
    { deduplicate: false, skills: [{ id: "s", name: "S", description: "", tags: [] }] },
    { authenticate: apiKeys({ name: "key", keys: [{ id: "ann", key }] }), extendedCard() {} },
  );
  const [replay, webhooks] = card.capabilities.extensions;
  // In the order that is signed.
  const form = {
    additionalInterfaces: ["JSONRPC", "HTTP+JSON"].map((transport) => ({
      transport,
      url: `${url}/agents/test`,
    })),
    capabilities: {
      extensions: [
        { description: replay.description, uri: replay.uri },
        { description: webhooks.description, params: webhooks.params, uri: webhooks.uri },
      ],
      pushNotifications: true,
      streaming: true,
    },
    defaultInputModes: card.defaultInputModes,
    defaultOutputModes: card.defaultOutputModes,
    description: card.description,
    name: "test",
    securitySchemes: { key: { in: "header", name: "X-API-Key" } },
    skills: [{ id: "s", name: "S" }],
    supportsAuthenticatedExtendedCard: true,
    url: `${url}/agents/test`,
    version: "1.0.0",
  };
  const payload = Buffer.from(JSON.stringify(form)).toString("base64url");

  const old = oldWire(wire);
  old.headers["x-api-key"] = key;
  for (const { signatures } of [card, await old.rpc("agent/getAuthenticatedExtendedCard")]) {
    const verified = flattenedVerify({ ...signatures[1], payload }, createLocalJWKSet(keys));
    await expect(verified).resolves.toHaveProperty("protectedHeader.alg", "ES256");
  }
});
