import { randomBytes } from "node:crypto";
import { createServer as createHttp2Server } from "node:http2";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { connect, grpcBinding } from "longhaul/client";
import { describe, expect, test } from "vitest";
import { operatorOf } from "../operator/scene.ts";
import { startCuttingProxy } from "../support/cutting-proxy.ts";
import { forever, gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import { mockCard } from "../support/mock-agent.ts";
import { freePort } from "../support/ports.ts";
import { failure, QUICK, readAll } from "../support/reader.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { startServer } from "../support/server.ts";

const echo = (task) => task.input.text;
const answerOf = async (agent, text = "go") => (await (await agent.send(text)).result()).text;

async function start(run, options = {}, serverOptions = {}) {
  const running = await startServer(run, { grpcPort: 0, ...serverOptions });
  const { url } = running.server.agents.at(-1);
  return { ...running, agent: await connect(url, { ...QUICK, binding: "GRPC", ...options }) };
}

/** A client of whatever is at `address`, from a card that is never fetched. */
function connectAt(address, options = {}, home = "http://127.0.0.1") {
  const supportedInterfaces = [{ url: address, protocolBinding: "GRPC", protocolVersion: "1.0" }];
  const fetch = async () => Response.json(mockCard(home, { supportedInterfaces }));
  return connect(home, { ...QUICK, fetch, ...options });
}

/** Answers every call with the headers that `answer` gives, or never. */
async function startBareServer(answer) {
  const calls = [];
  const server = createHttp2Server().on("stream", (stream, headers) => {
    calls.push({ headers, session: stream.session });
    stream.on("error", () => {}).resume();
    const ending = answer(stream, headers);
    const head = { ":status": 200, "content-type": "application/grpc" };
    if (ending) stream.respond({ ...head, ...ending }, { endStream: true });
  });
  return { calls, address: new URL((await listen(server)).url).host };
}

describe("against Longhaul", () => {
  test("HTTP is used when it is listed first, and gRPC reaches any agent of the port", async () => {
    const { agent, server } = await start(
      ["one", "two"].map((name) => ({ name, run: () => name })),
    );
    expect((await connect(server.url)).endpoint.protocolBinding).toBe("JSONRPC");
    expect([agent.endpoint.protocolBinding, await answerOf(agent)]).toEqual(["GRPC", "two"]);
  });

  test("a task is followed across a restart with no gap or duplicate", async () => {
    const held = gate();
    const write = (task, name, words) =>
      task.step(name, async (step) => {
        const out = step.artifact(name);
        for (const word of words) await out.append(word);
      });
    const run = async (task) => {
      await write(task, "first", ["a", "b"]);
      await held.pass();
      await write(task, "second", ["c", "d"]);
    };
    const { agent, restart } = await start(run, {}, { grpcPort: await freePort() });
    const reading = readAll(await agent.send("go"));
    await held.reached;
    await restart();
    held.open();

    const { pieces, connections } = await reading;
    expect(pieces.join("")).toBe("abcd");
    expect(connections).toContain("reconnecting");
  });

  test("a stream that is cut again and again still gives each chunk once", async () => {
    const words = Array.from({ length: 500 }, (_, index) => `${index} `);
    const run = (task) =>
      task.step("write", async (step) => {
        const out = step.artifact("out");
        for (const word of words) await out.append(word);
      });
    const grpcPort = await freePort();
    const proxy = await startCuttingProxy(`http://127.0.0.1:${grpcPort}`, () => 20_000);
    const { agent } = await start(run, {}, { grpcPort, grpcAddress: new URL(proxy.url).host });
    expect((await readAll(await agent.send("go"))).pieces.join("")).toBe(words.join(""));
    expect(proxy.cuts).toBeGreaterThan(0);
  });

  test("credentials go to the same host's gRPC port, and are refreshed when refused", async () => {
    const authenticate = ({ headers }) =>
      headers.authorization === "Bearer fresh" ? { id: "ann" } : undefined;
    const credentials = ({ refresh }) => (refresh ? "fresh" : "stale");
    const { agent } = await start((task) => task.caller.id, { credentials }, { authenticate });
    expect(await answerOf(agent)).toBe("ann");
    expect(agent.warnings).toEqual([]);
  });

  test("a credential for AUTH_REQUIRED and a large file go by HTTP", async () => {
    const bytes = randomBytes(2_000_000);
    const { agent } = await start(async (task) => {
      const { credential } = await task.authorize("vault", "Key?");
      await task.artifact("file", { raw: bytes.toString("base64") });
      return `${credential.reveal().length}`;
    });
    const handle = await agent.send("go");
    await handle.result();
    await handle.authorize("sesame");
    const { text, files } = await handle.result();
    expect(text).toBe("6");
    expect(bytes.equals(Buffer.from(await buffer(await agent.download(files[0]))))).toBe(true);
  });

  test("a response of tiny values is refused, though its bytes would fit", async () => {
    const { agent } = await start(() => Array(5000).fill({}), { maxTaskBytes: 30_000 });
    const { id } = await agent.send("go", { stream: false, historyLength: 0 });
    const read = () => agent.getTask(id).catch(({ message }) => message);
    await expect.poll(read).toMatch("bytes a value");
  });

  test.each([
    ["GRPC", true],
    ["GRPC", false],
    ["JSONRPC", true],
    ["JSONRPC", false],
  ])("a response of new keys is refused over %s (stream: %s)", async (binding, stream) => {
    const keys = (count) =>
      Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, 0]));
    const options = { binding, stream, maxTaskBytes: 256_000 };
    const { agent } = await start((task) => keys(+task.input.text), options);
    const resultOf = async (count) => (await agent.send(`${count}`)).result();
    expect((await resultOf(1950)).data).toEqual(keys(1950));
    expect((await failure(resultOf(2001))).message).toMatch("256 a key");
  });

  test("refusals and limits have the codes that they have over HTTP", async () => {
    const limits = { requestBytes: 100_000 };
    const { agent } = await start(echo, { maxEventBytes: 5000, maxTaskBytes: 5000 }, { limits });
    expect(await failure(agent.getTask("none"))).toMatchObject({
      code: "TASK_NOT_FOUND",
      taskId: "none",
    });
    expect((await failure(agent.send("x".repeat(100_001)))).code).toBe("TOO_LARGE");
    expect((await failure(agent.send("x".repeat(6000)))).code).toBe("RESPONSE_TOO_LARGE");
  });

  test("a quiet stream is kept while the server answers probes", async () => {
    const { agent } = await start(forever, { idleTimeout: 600 });
    const { id } = await agent.send("go", { stream: false });
    const sizes = [];
    for await (const batch of agent.calls.subscribeToTask({ id })) {
      if (sizes.includes(1) || batch.length > 0) sizes.push(batch.length);
      if (sizes.length === 4) break;
    }
    expect(sizes.at(-1)).toBe(0);
  });
});

describe("against the official SDK's gRPC server", () => {
  const startAgent = (held) =>
    startSdkAgent(
      async ({ status, chunk, isFollowUp, text }) => {
        if (!isFollowUp) return status("INPUT_REQUIRED", "Which?");
        status("WORKING");
        chunk(`${text} `, { append: false });
        await held?.pass();
        chunk("done");
        status("COMPLETED");
      },
      undefined,
      { grpcOnly: true },
    );

  async function converse(url) {
    const agent = await connect(url, QUICK);
    const handle = await agent.send("go");
    await handle.result();
    await handle.reply("this");
    return { agent, handle };
  }

  test("a question is answered, a cut is survived and errors keep their codes", async () => {
    const held = gate();
    const sdk = await startAgent(held);
    const { agent, handle } = await converse(sdk.url);
    await held.reached;
    sdk.grpc.cut();
    held.open();
    expect((await handle.result()).text).toBe("this done");
    expect((await failure(agent.getTask("none"))).code).toBe("TASK_NOT_FOUND");
    expect((await failure(agent.calls.cancelTask({ id: handle.id }))).code).toBe(
      "TASK_NOT_CANCELABLE",
    );
  });

  test("the inspector lists its tasks", async () => {
    const { url } = await startAgent();
    const { id } = await (await connect(url)).send("go");
    const api = operatorOf((await startServer([], { inspect: [url] })).server);
    const [{ name }] = (await api.get("connections")).connections;
    expect(JSON.stringify(await api.get(`connections/${name}/tasks`))).toContain(id);
  });

  test("a task delegates to it, and passes its question on", async () => {
    const to = (await startAgent()).url;
    const { wire } = await startServer(
      async (task) => (await task.delegate("job", { to, message: "go" })).text,
    );
    const { handle } = await converse(wire.url);
    expect((await handle.result()).text).toBe("this done");
  });

  test("the gateway serves it over HTTP", async () => {
    const { server } = await startServer([], { gateway: { to: [(await startAgent()).url] } });
    const { handle } = await converse(server.url);
    expect((await handle.result()).text).toBe("this done");
  });
});

describe("failures", () => {
  const codeOf = async (address, options) =>
    (await failure((await connectAt(address, options)).calls.getTask({ id: "t" }))).code;

  test("a closed port is UNREACHABLE, and a call that breaks off is CONNECTION_LOST", async () => {
    expect(await codeOf(`127.0.0.1:${await freePort()}`)).toBe("UNREACHABLE");
    const { address } = await startBareServer((stream) => void stream.session.destroy());
    expect(await codeOf(address)).toBe("CONNECTION_LOST");
  });

  test("silence is NO_RESPONSE, and the next call gets a new connection", async () => {
    const { address, calls } = await startBareServer(() => undefined);
    const agent = await connectAt(address, { requestTimeout: 500 });
    const silence = async () => (await failure(agent.calls.getTask({ id: "t" }))).code;
    expect([await silence(), await silence()]).toEqual(["NO_RESPONSE", "NO_RESPONSE"]);
    expect(new Set(calls.map(({ session }) => session)).size).toBe(2);
    await expect.poll(() => calls.every(({ session }) => session.destroyed)).toBe(true);
  });

  test.each([
    [0, "INVALID_RESPONSE"],
    [2, "INTERNAL"],
    [5, "TASK_NOT_FOUND"],
    [8, "OVERLOADED"],
    [12, "METHOD_NOT_FOUND"],
    [14, "CONNECTION_LOST"],
  ])("the bare status %i is %s", async (status, code) => {
    const ending = { "grpc-status": status, "grpc-status-details-bin": "/w" };
    expect(await codeOf((await startBareServer(() => ending)).address)).toBe(code);
  });

  test("a reply that inflates past the limit is too large, and is no refusal", async () => {
    const message = gzipSync(Buffer.alloc(1_000_000));
    const prefix = Buffer.alloc(5, 1);
    prefix.writeUInt32BE(message.length, 1);
    const { address } = await startBareServer((stream) => {
      stream.respond({ "content-type": "application/grpc", "grpc-encoding": "gzip" });
      stream.write(Buffer.concat([prefix, message]));
    });
    const limits = { maxEventBytes: 10_000, maxTaskBytes: 10_000 };
    expect(await codeOf(address, limits)).toBe("RESPONSE_TOO_LARGE");
  });

  test("a credential goes to no other host, and is masked if it is quoted", async () => {
    const { address, calls } = await startBareServer((_, { authorization }) => ({
      "grpc-status": 16,
      "grpc-message": `${authorization} is refused`,
    }));
    const refusal = async (home) => {
      const agent = await connectAt(address, { credentials: "open-sesame" }, home);
      return [agent.warnings.length, (await failure(agent.getTask("t"))).message];
    };
    expect(await refusal("http://127.0.0.1")).toEqual([0, "Bearer [redacted] is refused"]);
    expect(await refusal("http://localhost")).toEqual([1, "undefined is refused"]);
    expect(calls).toHaveLength(2);
  });

  test("a remote card cannot hide a loopback address behind a backslash", async () => {
    const { calls, address } = await startBareServer(() => ({ "grpc-status": 5 }));
    const bindings = [grpcBinding({ anyHost: true })];
    const connecting = connectAt(`agent.test\\@${address}`, { bindings }, "https://agent.test");
    const error = await failure(connecting.then((agent) => agent.getTask("t")));
    expect([error.code, calls.length]).toEqual(["MISADDRESSED_INTERFACE", 0]);
  });

  test("a card cannot lead round the caller's own fetch to another host", async () => {
    const elsewhere = await failure(connectAt("inner.test:50051", {}, "https://agent.test"));
    expect(elsewhere.code).toBe("UNTRUSTED_ORIGIN");
  });
});
