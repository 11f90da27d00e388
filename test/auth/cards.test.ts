import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import {
  AgentCard,
  canonicalizeAgentCard,
  generateAgentCardSignature,
  verifyAgentCardSignature,
} from "@a2a-js/sdk";
import { AgentCardResolver } from "@a2a-js/sdk/client";
import { decodeProtectedHeader } from "jose";
import { apiKeys } from "longhaul";
import { connect, discover, verifyCard } from "longhaul/client";
import { describe, expect, test } from "vitest";
import { caller, fieldOf } from "../cli/caller.ts";
import { askOnce, echo } from "../server/scene.ts";
import { listen } from "../support/listen.ts";
import { dumpStore, startServer } from "../support/server.ts";
import { artifactText, refusal, userMessage } from "../support/wire.ts";
import { BINDINGS } from "./bindings.ts";
import { newKey } from "./issuer.ts";

const CARD = "/.well-known/agent-card.json";
const KEYS = "/.well-known/card-keys.json";
const [ANN, BOB] = ["ann", "bob"].map((id) => ({ "x-api-key": `0123456789abcdef-${id}` }));
const REFUND = { id: "refund", name: "Refund", description: "Pays back", tags: ["money"] };

const secured = {
  authenticate: apiKeys({
    keys: [
      { id: "ann", key: ANN["x-api-key"] },
      { id: "bob", key: BOB["x-api-key"] },
    ],
  }),
  extendedCard(card, { caller: { id } }) {
    if (id === "ann") card.skills.push(REFUND);
  },
};

const json = async (url, headers) => (await fetch(url, { headers })).json();

async function signing(options) {
  const started = await startServer(echo, { ...secured, signCards: true, ...options });
  const { url } = started.server;
  const card = await json(url + CARD, { "a2a-version": "1.0" });
  return { ...started, url, card, keys: await json(url + KEYS) };
}

const bySdk = ({ keys }) =>
  verifyAgentCardSignature(async (kid) => keys.find((key) => key.kid === kid));

test("the extended card shows each caller their own, on every binding", async () => {
  const skills = [{ ...REFUND, id: "ask", name: "Ask" }];
  const { server, wire } = await startServer({ run: echo, skills }, { ...secured, grpcPort: 0 });
  for (const binding of Object.values(BINDINGS)) {
    const call = binding(server);
    expect((await call(ANN, "GetExtendedAgentCard", {})).text).toContain('"refund"');
    const { text } = await call(BOB, "GetExtendedAgentCard", {});
    expect([text.includes('"ask"'), text.includes('"refund"')]).toEqual([true, false]);
  }

  expect(await json(server.url + CARD)).toMatchObject({
    skills,
    capabilities: { extendedAgentCard: true },
  });
  const response = await wire.with(ANN).http("GET", "/extendedAgentCard");
  expect(response.headers.get("cache-control")).toBe("no-store");
});

describe("a signed card", () => {
  test("is verified by the official SDK, with the 0.3 fields, without them, and extended", async () => {
    const { url, card, keys, wire } = await signing();
    const hybrid = await json(url + CARD);
    expect(hybrid.preferredTransport).toBe("JSONRPC");
    for (const served of [card, hybrid, await wire.with(ANN).rpc("GetExtendedAgentCard")])
      await expect(bySdk(keys)(served)).resolves.toBeUndefined();

    const header = { alg: "ES256", typ: "JOSE", kid: keys.keys[0].kid, jku: url + KEYS };
    expect(decodeProtectedHeader(card.signatures[0])).toEqual(header);
    expect(keys.keys[0]).not.toHaveProperty("d");
  });

  test("is verified from the SDK's resolver by way of toJSON, and no signature omits its schemes", async () => {
    const { url, card, keys } = await signing();
    const resolved = await AgentCardResolver.default.resolve(url);
    await expect(bySdk(keys)(AgentCard.toJSON(resolved))).resolves.toBeUndefined();

    // Without toJSON the SDK checks this form, so a signature for it would fit any schemes at all.
    expect(canonicalizeAgentCard(resolved)).toBe(
      canonicalizeAgentCard({ ...card, securitySchemes: undefined }),
    );
  });

  test("has the same key after a restart, sealed in the store", async () => {
    const { restart, keys } = await signing();
    const restarted = await restart();
    expect(await json(restarted.server.url + KEYS)).toEqual(keys);
    expect(await dumpStore(restarted)).not.toContain("PRIVATE KEY");
  });

  test("is signed by each key that is given, so a client may pin any one", async () => {
    const { privateKey: rsa } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const { privateKey: edwards } = generateKeyPairSync("ed25519");
    const { card, keys } = await signing({
      signCards: [
        rsa.export({ format: "pem", type: "pkcs1" }),
        { ...edwards.export({ format: "jwk" }), kid: "next" },
      ],
    });
    expect(keys.keys).toMatchObject([{ alg: "RS256" }, { alg: "EdDSA", kid: "next" }]);
    for (const key of keys.keys)
      expect((await verifyCard(card, { keys: [key] })).signedBy).toBe(key.kid);
  });

  test("is checked by our client, and so is the extended one, on every binding", async () => {
    const { url, keys } = await signing({ grpcPort: 0 });
    for (const [binding, cardKeys] of [
      ["JSONRPC", keys],
      ["HTTP+JSON", url + KEYS],
      ["GRPC", keys],
    ]) {
      const agent = await connect(url, { binding, cardKeys, credentials: ANN });
      expect((await (await agent.send("hello")).result()).text).toBe("hello");
      expect(await agent.getExtendedCard()).toMatchObject({ signedBy: keys.keys[0].kid });
    }
    const stranger = { keys: [(await newKey("ES256", keys.keys[0].kid)).jwk] };
    expect((await refusal(connect(url, { cardKeys: stranger }))).code).toBe("CARD_UNVERIFIED");
  });

  test("is refused if anything signed is changed, and what is added is not believed", async () => {
    const { card, keys } = await signing();
    let served;
    const requests = [];
    const copy = await listen(
      createServer(({ url }, response) => {
        requests.push(url);
        response.end(JSON.stringify(url === KEYS ? { keys: [forger.jwk] } : served));
      }),
    );
    const forger = await newKey();
    const header = { alg: forger.alg, kid: forger.kid, typ: "JOSE", jku: copy.url + KEYS };
    const forged = await generateAgentCardSignature(
      forger.privateKey,
      header,
    )({ ...card, name: "x" });
    const elsewhere = card.supportedInterfaces.map((each) => ({ ...each, url: copy.url }));

    for (served of [
      { ...card, supportedInterfaces: elsewhere },
      { ...card, securitySchemes: undefined },
      { ...card, signatures: undefined },
      { ...card, signatures: [null, 1, { protected: "!" }] },
      { ...card, skills: [null] },
      forged,
    ]) {
      expect((await refusal(connect(copy.url, { cardKeys: keys }))).code).toBe("CARD_UNVERIFIED");
    }
    expect(requests).not.toContain(KEYS);

    served = {
      ...card,
      url: copy.url,
      additionalInterfaces: [{ url: copy.url, transport: "JSONRPC" }],
    };
    const found = await discover(copy.url, { cardKeys: keys });
    expect(JSON.stringify(found.card)).not.toContain(copy.url);
    expect((await verifyCard(forged, { keys: [forger.jwk] })).card.name).toBe("x");
  });

  test("is not checked against keys that come in the clear, or are no keys", async () => {
    const { url, card } = await signing();
    const fetch = () => expect.unreachable();
    const error = await refusal(verifyCard(card, "http://keys.example/jwks.json", { fetch }));
    expect(error.code).toBe("INVALID_ADDRESS");
    expect((await refusal(verifyCard(card, url + CARD))).message).toContain(
      "not a JSON Web Key Set",
    );
    expect((await refusal(verifyCard(card, `${url}/nothing`))).message).toContain("HTTP 404");
  });

  test("is verified by card get, against a URL or a file", async () => {
    const { url, keys } = await signing();
    const files = {
      "saved.json": `\ufeff${JSON.stringify(keys, null, 2).replaceAll("\n", "\r\n")}`,
      "other.json": JSON.stringify({ keys: [(await newKey()).jwk] }),
    };
    const { run } = caller(url, files);
    const [byUrl, extended, wrong] = await Promise.all([
      run(`card get --verify ${url}${KEYS}`),
      run(`card get --verify saved.json --extended --api-key ${ANN["x-api-key"]}`),
      run("card get --verify other.json"),
    ]);
    for (const { stdout, stderr } of [byUrl, extended])
      expect(fieldOf(stdout, "Signature"), stderr).toBe(`verified, by the key ${keys.keys[0].kid}`);
    expect(extended.stdout).toContain("Refund");
    expect(wrong).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("none of the given keys"),
    });
  });
});

test("extensions that are asked for and declared are echoed, shown to the agent and kept on resume", async () => {
  const started = await startServer({
    extensions: [{ uri: "urn:a" }, { uri: "urn:b" }, { uri: "urn:c" }],
    reply: ({ text }, { extensions }) => (text === "which" ? `${extensions}` : undefined),
    async run(task) {
      await askOnce(task);
      return `${task.extensions}`;
    },
  });
  const wire = started.wire.with({ "a2a-extensions": "urn:c, urn:unknown, urn:a,urn:a" });
  const response = await wire.call("SendMessage", { message: userMessage("go") });
  expect(response.headers.get("a2a-extensions")).toBe("urn:a,urn:c");
  const { id } = (await response.json()).result.task;
  expect((await wire.subscribe(id)).response.headers.get("a2a-extensions")).toBe("urn:a,urn:c");
  expect((await wire.send("which")).parts).toEqual([{ text: "urn:a,urn:c" }]);
  expect((await started.wire.call("GetTask", { id })).headers.has("a2a-extensions")).toBe(false);

  const later = (await started.restart()).wire.with({ "a2a-extensions": "urn:b" });
  expect(artifactText(await later.send("red", { taskId: id }))).toBe("urn:a,urn:c");
});
