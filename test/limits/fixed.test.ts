import { expect, test } from "vitest";
import { hang } from "../server/scene.ts";
import { startServer } from "../support/server.ts";
import { refusal, userMessage } from "../support/wire.ts";

const send = (wire, fields, params) =>
  wire.rpc("SendMessage", {
    message: userMessage("go", fields),
    configuration: { returnImmediately: true },
    ...params,
  });

async function hook(wire, fields) {
  const { id: taskId } = await wire.start();
  return wire.rpc("CreateTaskPushNotificationConfig", { taskId, url: wire.hook, ...fields });
}

test.each([
  ["a message's id", 512, (wire, messageId) => send(wire, { messageId })],
  ["a context's id", 512, (wire, contextId) => send(wire, { contextId })],
  ["a tenant", 128, (wire, tenant) => send(wire, {}, { tenant })],
  ["a webhook's id", 512, (wire, id) => hook(wire, { id })],
  [
    "a webhook's URL",
    8000,
    (wire, text) => hook(wire, { url: wire.hook + text.slice(wire.hook.length) }),
  ],
  ["a webhook's token", 8000, (wire, token) => hook(wire, { token })],
  [
    "a webhook's credentials",
    8000,
    (wire, credentials) => hook(wire, { authentication: { scheme: "Bearer", credentials } }),
  ],
])("%s may have %i characters, and no more", async (_, limit, use) => {
  const { wire, server } = await startServer(hang, { webhooks: { allow: ["127.0.0.1"] } });
  wire.hook = `${server.url}/`;
  for (const length of [limit + 1, 1_000_000])
    expect((await refusal(use(wire, "x".repeat(length)))).message).toContain(`limit of ${limit}`);
  await use(wire, "x".repeat(limit));
});
