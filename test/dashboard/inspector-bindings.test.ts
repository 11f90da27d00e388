import { expect, test } from "vitest";
import { operated } from "../operator/scene.ts";
import { snapshot, startMockAgent } from "../support/mock-agent.ts";
import { freePort } from "../support/ports.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";

/** Sends one message through the inspector, and gives the connection and its wire log. */
async function inspected(url) {
  const { api } = await operated([], { inspect: [url] });
  const [connection] = (await api.get("connections")).connections;
  const parts = [{ text: "go" }];
  const { taskId } = await api.post(`agents/${connection.name}/messages`, { parts });
  await expect
    .poll(async () => (await api.get(`tasks/${taskId}`)).summary.state)
    .toBe("TASK_STATE_COMPLETED");
  return { ...connection, ...(await api.get(`connections/${connection.name}/wire`)) };
}

test("an agent that prefers gRPC is inspected by HTTP, so its calls are in the wire log", async () => {
  const grpc = `127.0.0.1:${await freePort()}`;
  const complete = (call) => call.result(snapshot("COMPLETED"));
  const mock = await startMockAgent({ SendMessage: complete }, (url) => ({
    capabilities: {},
    supportedInterfaces: [
      { url: grpc, protocolBinding: "GRPC", protocolVersion: "1.0" },
      { url, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
    ],
  }));

  const { exchanges, warnings } = await inspected(mock.url);
  expect(exchanges.map(({ label }) => label)).toContain("SendMessage");
  expect(warnings).toEqual([]);
});

test("an agent with gRPC alone is followed, with a warning that its calls are not checked", async () => {
  const sdk = await startSdkAgent(({ status }) => status("COMPLETED"), undefined, {
    grpcOnly: true,
  });
  const { warnings } = await inspected(sdk.url);
  expect(warnings).toEqual([expect.stringContaining("not checked for departures")]);
});
