/** Callers on bare HTTP/2, which do what no gRPC library would. */

import { once } from "node:events";
import { connect } from "node:http2";
import { deflateSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { RPCS } from "../../src/client/grpc/codec.ts";
import { echo, hang, range, state } from "../server/scene.ts";
import { forever } from "../support/gate.ts";
import { grpcCaller } from "../support/grpc.ts";
import { startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";

const KiB = 1024;
const { path, request } = RPCS.SendStreamingMessage;

function framed(text, compress) {
  const plain = request.encode(JSON.stringify({ message: userMessage(text) }));
  const message = compress?.(plain) ?? plain;
  const prefix = Buffer.alloc(5, compress ? 1 : 0);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

async function start(run, limits) {
  const running = await startServer(run, { grpcPort: 0, limits });
  const session = connect(`http://127.0.0.1:${running.server.grpcPort}`).on("error", () => {});
  onTestFinished(() => session.destroy());
  const head = { ":method": "POST", ":path": path, "content-type": "application/grpc" };
  const open = (headers) =>
    session.request({ ...head, "a2a-version": "1.0", ...headers }).on("error", () => {});
  return { ...running, open, grpc: grpcCaller(running.server) };
}

const refusalOf = async (grpc) => (await grpc.call("ListTasks")).error?.reason;

test("an open call counts against limits.openRequests until it ends", async () => {
  const { grpc } = await start(hang, { openRequests: 1 });
  const stream = grpc.open("SendStreamingMessage", { message: userMessage("go") });
  await once(stream, "data");
  expect(await refusalOf(grpc)).toBe("OVERLOADED");
  stream.cancel();
  await expect.poll(() => refusalOf(grpc)).toBeUndefined();
});

test("a request that stops half-way is refused, and its stream closed", async () => {
  const { open } = await start(echo, { silenceMs: 200 });
  const stream = open().resume();
  stream.write(framed("go").subarray(0, 20));
  const [[headers]] = await Promise.all([once(stream, "response"), once(stream, "close")]);
  expect(decodeURI(headers["grpc-message"])).toContain("not finished in time");
});

test("a caller that never reads is hung up on, and its task goes on", async () => {
  const run = (task) =>
    task.step("write", async (step) => {
      const out = step.artifact("out");
      for (const _ of range(1, 8)) await out.append("x".repeat(64 * KiB));
      await forever();
    });
  const { open, grpc, wire } = await start(run, { silenceMs: 500, openRequests: 1 });
  await once(open().end(framed("go")), "response");
  await expect.poll(() => refusalOf(grpc)).toBeUndefined();
  await expect.poll(async () => (await wire.list()).tasks.map(state)).toEqual(["WORKING"]);
});

test("requests that never finish hold bounded memory, and give it back", async () => {
  const { open, grpc } = await start(echo, { requestBytes: 256 * KiB });
  const statuses = [];
  const uploads = range(1, 30).map(() => open());
  for (const upload of uploads) {
    upload.on("response", (headers) => statuses.push(headers["grpc-status"]));
    upload.write(framed("x".repeat(250 * KiB)).subarray(0, -1));
  }
  await expect.poll(() => statuses.length).toBeGreaterThanOrEqual(30 - 11);
  expect(new Set(statuses)).toEqual(new Set(["8"]));

  for (const upload of uploads) upload.destroy();
  const large = async () =>
    (await grpc.call("SendMessage", { message: userMessage("x".repeat(250 * KiB)) })).error;
  await expect.poll(large).toBeUndefined();
  for (const _ of range(1, 12)) expect(await large()).toBeUndefined();
});

describe("a compressed request", () => {
  async function sending() {
    const { open } = await start(() => "done", { requestBytes: 256 * KiB });
    return async (encoding, bytes) => {
      const stream = open({ "grpc-encoding": encoding }).end(bytes).resume();
      let ending;
      for (const name of ["response", "trailers"]) stream.on(name, (fields) => (ending = fields));
      await once(stream, "close");
      return `${ending["grpc-status"]} ${decodeURI(ending["grpc-message"])}`;
    };
  }

  test("is served, or refused by name", async () => {
    const send = await sending();
    expect(await send("gzip", framed("go", gzipSync))).toBe("0 OK");
    expect(await send("deflate", framed("go", deflateSync))).toBe("0 OK");
    expect(await send("gzip", framed("go"))).toBe("0 OK");
    expect(await send("gzip", framed("go", Buffer.from))).toMatch(/^3 .*not valid gzip/);
    expect(await send("snappy", framed("go", Buffer.from))).toMatch(/^12 .*snappy/);
  });

  test("is given up at the limit, before its damaged end is reached", async () => {
    const send = await sending();
    const bomb = framed("x".repeat(8192 * KiB), (plain) => gzipSync(plain).subarray(0, -20));
    expect(await send("gzip", bomb)).toMatch(/^8 .*limits.requestBytes/);
  });

  test("counts at its inflated size among the bodies that are arriving", async () => {
    const send = await sending();
    const large = () => send("gzip", framed("x".repeat(250 * KiB), gzipSync));
    const endings = await Promise.all(range(1, 50).map(large));
    expect(endings).toContainEqual(expect.stringMatching(/^8 .*still arriving/));
    for (const _ of range(1, 12)) expect(await large()).toBe("0 OK");
  });
});

test("a credential that is not ASCII is not printed", async () => {
  const printed = vi.spyOn(console, "error");
  onTestFinished(() => printed.mockRestore());
  const { open } = await start(echo);
  await once(open({ authorization: "Bearer sécret" }).end(framed("go")).resume(), "close");
  expect(printed).not.toHaveBeenCalled();
});
