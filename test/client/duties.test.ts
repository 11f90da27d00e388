/** What the specification asks of a client, where no other test shows it. */

import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { exportJWK, FlattenedSign, generateKeyPair } from "jose";
import { apiKeys } from "longhaul";
import { connect, verifyCard } from "longhaul/client";
import { expect, test } from "vitest";
import { listen } from "../support/listen.ts";
import { mockCard, snapshot, startMockAgent, taskOf } from "../support/mock-agent.ts";
import { failure, QUICK } from "../support/reader.ts";
import { startServer } from "../support/server.ts";

const key = "a-key-that-is-too-long-to-be-guessed";
const credentials = { "x-api-key": key };
const secured = { authenticate: apiKeys({ name: "key", keys: [{ id: "ann", key }] }) };

test("§8.4.1: a card that is signed in the specification's own form is verified", async () => {
  const flows = { clientCredentials: { scopes: {}, tokenUrl: "https://id.test" } };
  // The example of that section, with what else a card needs, in the order that is signed.
  const form = {
    capabilities: { pushNotifications: false, streaming: false },
    defaultInputModes: [],
    defaultOutputModes: [],
    description: "",
    name: "Example Agent",
    securitySchemes: { id: { oauth2SecurityScheme: { flows } } },
    skills: [{ description: "", id: "s", name: "S", tags: [] }],
    supportedInterfaces: [],
    version: "1",
  };
  const { privateKey, publicKey } = await generateKeyPair("ES256");
  const { payload: _, ...signature } = await new FlattenedSign(Buffer.from(JSON.stringify(form)))
    .setProtectedHeader({ alg: "ES256", typ: "JOSE", kid: "k" })
    .sign(privateKey);
  const keys = { keys: [{ ...(await exportJWK(publicKey)), kid: "k" }] };

  const capabilities = { ...form.capabilities, extensions: [] };
  const served = { ...form, capabilities, signatures: [signature] };
  expect((await verifyCard(served, keys)).signedBy).toBe("k");
  const changed = { ...served, description: "Other" };
  expect((await failure(verifyCard(changed, keys))).code).toBe("CARD_UNVERIFIED");
});

test("§8.4.1: our signature covers a requirement that has no scopes", async () => {
  const { server } = await startServer(() => {}, { ...secured, signCards: true });
  const cardKeys = `${server.url}/.well-known/card-keys.json`;
  const { card } = await connect(server.url, { cardKeys });
  expect(card.securityRequirements).toEqual([{ schemes: { key: {} } }]);
});

test("§3.1.11: the extended card replaces the public one, whatever became of connecting's signal", async () => {
  const securityRequirements = [{ schemes: { key: { list: ["admin"] } } }];
  const skills = [
    { id: "pay", name: "Pay", description: "Pays", tags: ["a"], securityRequirements },
  ];
  const options = { ...secured, signCards: true, extendedCard: () => ({ skills }) };
  const { server } = await startServer(() => {}, options);
  const cardKeys = `${server.url}/.well-known/card-keys.json`;

  const connecting = new AbortController();
  const agent = await connect(server.url, { credentials, cardKeys, signal: connecting.signal });
  connecting.abort();
  await agent.getExtendedCard();
  expect([agent.card.skills, agent.rawCard.skills]).toEqual([skills, skills]);
});

test("§3.3.4: a webhook is not sent to an agent that would drop it unsaid", async () => {
  const mock = await startMockAgent({
    SendStreamingMessage: (call) => call.emit(snapshot("WORKING")).end(),
  });
  const agent = await connect(mock.url, QUICK);
  const error = await failure(agent.send("go", { pushConfig: { url: "https://hook.test" } }));
  expect([error.code, mock.calls]).toEqual(["PUSH_NOTIFICATION_NOT_SUPPORTED", []]);
});

test("§5.6.1: a listing's time is sent in UTC, and one that is no time is refused", async () => {
  const mock = await startMockAgent({ ListTasks: (call) => call.result({}) });
  const agent = await connect(mock.url, QUICK);
  const since = (statusTimestampAfter) => agent.listTasks({ statusTimestampAfter });
  await since("2026-03-01T11:00:00+01:00");
  expect((await failure(since("yesterday"))).field).toBe("statusTimestampAfter");
  expect(mock.calls.map(({ params }) => params)).toEqual([
    { statusTimestampAfter: "2026-03-01T10:00:00.000Z" },
  ]);
});

test("§11.1: an agent that answers only in application/a2a+json is understood", async () => {
  const { url } = await listen(
    createServer(({ url: path, headers }, response) => {
      const offer = { url, protocolBinding: "HTTP+JSON", protocolVersion: "1.0" };
      if (path !== "/tasks/t")
        return response.end(JSON.stringify(mockCard(url, { supportedInterfaces: [offer] })));
      if (!headers.accept.includes("application/a2a+json")) return response.writeHead(406).end();
      response.end(JSON.stringify(taskOf("WORKING")));
    }),
  );
  expect((await (await connect(url, QUICK)).getTask("t")).id).toBe("t");
});

test("§3.2.6: a send's service parameters go with its handle's cancel", async () => {
  const mock = await startMockAgent({
    SendStreamingMessage: (call) => call.emit(snapshot("WORKING")),
    CancelTask: (call) => call.result(taskOf("CANCELED")),
  });
  const agent = await connect(mock.url, QUICK);
  await (await agent.send("go", { headers: { "A2A-Extensions": "urn:a" } })).cancel();
  expect(mock.calls.map(({ headers }) => headers["a2a-extensions"])).toEqual(["urn:a", "urn:a"]);
});

test("§13.4: a compressed reply counts at its inflated size, and is not read to its end", async () => {
  const headers = { "content-encoding": "gzip" };
  const member = gzipSync(" ".repeat(1_000_000));
  const mock = await startMockAgent({
    GetTask: ({ response }) => response.writeHead(200, headers).write(member),
  });
  const agent = await connect(mock.url, { ...QUICK, maxTaskBytes: 100_000 });
  expect((await failure(agent.getTask("t"))).code).toBe("RESPONSE_TOO_LARGE");
});
