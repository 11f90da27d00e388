/** Callers on bare HTTP/2, which do what no gRPC library would. */

import { once } from "node:events";
import { connect } from "node:http2";
import { expect, onTestFinished, test, vi } from "vitest";
import { RPCS } from "../../src/client/grpc/codec.ts";
import { echo, hang, range, state } from "../server/scene.ts";
import { forever } from "../support/gate.ts";
import { grpcCaller } from "../support/grpc.ts";
import { startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";

const KiB = 1024;
const { path, request } = RPCS.SendStreamingMessage;

function framed(text) {
  const message = request.encode(JSON.stringify({ message: userMessage(text) }));
  const prefix = Buffer.alloc(5);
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

test("a credential that is not ASCII is not printed", async () => {
  const printed = vi.spyOn(console, "error");
  onTestFinished(() => printed.mockRestore());
  const { open } = await start(echo);
  await once(open({ authorization: "Bearer sécret" }).end(framed("go")).resume(), "close");
  expect(printed).not.toHaveBeenCalled();
});
