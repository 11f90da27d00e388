import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";
import { agentSays, foreign } from "./scene.ts";

test("repeats that reach a gateway together each get the bare Message", async () => {
  const other = await foreign({ SendMessage: () => ({ message: agentSays("hello") }) });
  const { wire } = await startServer([], { gateway: { to: [other.url] } });
  const params = { message: userMessage("hi") };
  const fourTimes = (call) => Promise.all([call(), call(), call(), call()]);
  const first = await wire.rpc("SendMessage", params);
  // So that each repeat has a connection ready.
  await fourTimes(() => wire.get("none").catch(() => {}));

  expect(first).toHaveProperty("message");
  expect(await fourTimes(() => wire.rpc("SendMessage", params))).toEqual(Array(4).fill(first));
});
