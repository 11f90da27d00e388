import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";
import { artifactText, userMessage } from "../support/wire.ts";
import { child } from "./scene.ts";

test("two callers who choose one contextId are not one conversation to the child", async () => {
  const worker = await child(async (task) => {
    const turns = await task.conversation("so far");
    return turns.flatMap(({ role, text }) => (role === "user" ? text : [])).join();
  });
  const run = async ({ contextId, input, delegate }) =>
    (await delegate("job", { to: worker.url, message: input.text, contextId })).text;
  const { wire } = await startServer(run, { authenticate: ({ headers }) => ({ id: headers.who }) });
  const say = async (who, text) => {
    const message = { ...userMessage(text), contextId: "default" };
    return artifactText((await wire.with({ who }).rpc("SendMessage", { message })).task);
  };

  await say("ann", "a secret");
  expect(await say("bob", "hello")).toBe("hello");
  expect(await say("ann", "more")).toBe("a secret,more");
});
