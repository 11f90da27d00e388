import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { grpcCaller } from "../support/grpc.ts";
import { startServer } from "../support/server.ts";

const echo = (task) => task.input.text;
const saying = (parts, more = {}) => ({
  message: { messageId: randomUUID(), role: "ROLE_USER", parts, ...more },
});
const hello = () => saying([{ text: "hello" }]);

async function start(agents = echo, options = {}) {
  const scene = await startServer(agents, { grpcPort: 0, ...options });
  return { ...scene, grpc: grpcCaller(scene.server) };
}

async function interfacesAt(url) {
  const headers = { "a2a-version": "1.0" };
  const response = await fetch(`${url}/.well-known/agent-card.json`, { headers });
  return (await response.json()).supportedInterfaces.filter(
    (each) => each.protocolVersion === "1.0",
  );
}

test("the card lists gRPC after the HTTP bindings, and a send there completes", async () => {
  const { server, grpc } = await start();
  expect((await interfacesAt(server.url))[2]).toEqual({
    url: `127.0.0.1:${server.grpcPort}`,
    protocolBinding: "GRPC",
    protocolVersion: "1.0",
  });

  const { result } = await grpc.call("SendMessage", hello());
  expect(result.task.artifacts[0].parts).toMatchObject([{ text: "hello" }]);
  const { events, error } = await grpc.call("SendStreamingMessage", hello());
  expect(error).toBeUndefined();
  expect(events.at(-1).statusUpdate.status.state).toBe("TASK_STATE_COMPLETED");
});

test("agents on one port are told apart by their cards' tenants", async () => {
  const agents = ["one", "two"].map((name) => ({ name, run: () => name }));
  const { server, grpc } = await start(agents);
  const answerTo = async (tenant) => {
    const { result, error } = await grpc.call("SendMessage", { ...hello(), tenant });
    return error ?? result.task.artifacts[0].parts[0].text;
  };

  expect(await answerTo((await interfacesAt(server.agents[1].url))[2].tenant)).toBe("two");
  expect(await answerTo(undefined)).toBe("one");
  expect(await answerTo("agent:three")).toMatchObject({
    reason: "INVALID_PARAMS",
    field: "tenant",
  });
});

test("errors carry their reason, task and field", async () => {
  const { grpc } = await start();
  expect((await grpc.call("SubscribeToTask", { id: "none" })).error).toMatchObject({
    status: "NOT_FOUND",
    reason: "TASK_NOT_FOUND",
    taskId: "none",
  });
  expect((await grpc.call("SendMessage", saying([]))).error).toMatchObject({
    status: "INVALID_ARGUMENT",
    field: "message.parts",
  });
  for (const version of ["99.0", "0.3", undefined]) {
    const { error } = await grpc.call("SendMessage", hello(), { "a2a-version": version });
    expect(error).toMatchObject({ status: "FAILED_PRECONDITION", reason: "VERSION_NOT_SUPPORTED" });
  }
});
