import { createServer } from "node:http";
import { setTimeout as pause } from "node:timers/promises";
import { down } from "longhaul/testing";
import { expect, test } from "vitest";
import { executorOf } from "../sdk/publisher.mjs";
import { agentOf } from "../sdk/scene.ts";
import { listen } from "../support/listen.ts";
import { agentFrom, kit } from "./kit.ts";

/** Hands its input to `to`, and says who answered what, or how each try ended. */
const relay = (to, options) => (task) =>
  task.delegate("job", { to, message: task.input.message.parts, ...options }).then(
    ({ agent, text }) => `${agent}: ${text}`,
    ({ tries }) => tries.map(({ verdict }) => verdict).join(),
  );
const policy = { escalate: false };

test.each([
  ["a text", "Hello", "helper: Hello"],
  ["a function", (task) => task.input.text.toUpperCase(), "helper: GO"],
  ["an agent", agentFrom({ reply: () => "Bare", run() {} }), "helper: Bare"],
  ["one that sleeps", (task) => task.sleep("nap", "50m").then(() => "Up"), "helper: Up"],
  ["one that sleeps too long", (task) => task.sleep("nap", "2h"), "timeout"],
  ["one that fails", (task) => task.fail("Broke"), "failed,failed"],
  ["one that rejects", (task) => task.reject("Not mine"), "rejected"],
  ["down", down, "unreachable"],
])("a stand-in can be %s", async (_, helper, text) => {
  const agent = kit(relay("helper", { policy }), { delegates: { helper } });
  expect((await agent.send("go")).text).toBe(text);
});

test("a URL in any spelling finds its stand-in, and is never called", async () => {
  let contacts = 0;
  const { url } = await listen(createServer().on("connection", () => contacts++));
  const delegates = { [`${url}/a/`]: down, [`${url}/b`]: "Backup" };
  const task = await kit(relay([`${url}/a`, ` ${url}/b/?key=1`]), { delegates }).send("Go");
  expect(task.text).toBe(`${url}/b: Backup`);

  const swallows = async (task) => {
    try {
      await task.delegate("job", { to: `${url}/c`, message: "Go" });
    } catch {}
  };
  await expect(kit(swallows, { delegates }).send("Go")).rejects.toThrow(
    `There is no stand-in for the delegate "${url}/c". Add it to the option delegates`,
  );
  expect(contacts).toBe(0);
});

test("a stand-in's questions reach the caller, and what it was sent is kept", async () => {
  const helper = async (task) => {
    const { text } = await task.ask("colour", "Which colour?");
    const { credential } = await task.authorize("paint", "Sign in");
    return `${text} ${credential.reveal().length}`;
  };
  const agent = kit(relay("helper"), { delegates: { helper } });
  const task = await agent.send({ walls: 4 });
  expect(task.question.text).toBe("Which colour?");
  await task.answer("Red");
  expect((await task.authorize("token")).text).toBe("helper: Red 5");
  expect(await agent.delegated("helper")).toMatchObject([
    { data: { walls: 4 }, state: "TASK_STATE_COMPLETED" },
  ]);
});

test("a stand-in's question can time out, and a cancel reaches it", async () => {
  const agent = kit(relay("helper"), { delegates: { helper: (task) => task.ask("ok", "OK?") } });
  await (await agent.send("One")).cancel();
  const second = await agent.send("Two");
  await agent.skip("2d");
  expect(second.state).toBe("TASK_STATE_COMPLETED");
  expect((await agent.delegated("helper"))[0].state).toBe("TASK_STATE_CANCELED");
});

test("a stand-in can go down and come back", async () => {
  const agent = kit(relay("helper"), { delegates: { helper: "Back" } });
  agent.setDown("helper");
  const task = await agent.send("Go");
  expect(task.question.text).toContain("helper is down");
  agent.setDown("helper", false);
  expect((await task.answer("retry")).text).toBe("helper: Back");
});

test("stand-ins delegate to each other, and pass large files", async () => {
  const size = async (task) => `${(await task.input.files[0].readBytes()).length}`;
  const agent = kit(relay("middle"), { delegates: { middle: relay("size"), size } });
  expect((await agent.send(Buffer.alloc(2_000_000))).text).toBe("middle: size: 2000000");
});

test("what a stand-in throws fails the test, and is not taken for a failed delegate", async () => {
  const helper = (task) => expect(task.input.text).toBe("Stop");
  await expect(kit(relay("helper"), { delegates: { helper } }).send("Go")).rejects.toThrow(
    "expected 'Go' to be 'Stop'",
  );
});

test("an executor's closing message is its text, and what it throws is thrown", async () => {
  const error = new Error("No such film");
  const movies = agentOf(
    executorOf(({ begin, status, text }) => {
      begin();
      if (text !== "Alien") throw error;
      status("COMPLETED", "1979");
    }),
  );
  const agent = kit(movies);
  expect((await agent.send("Alien")).text).toBe("1979");
  await expect(agent.send("Alein")).rejects.toBe(error);
  await expect(kit(relay("movies"), { delegates: { movies } }).send("Go")).rejects.toBe(error);
});

test("an executor is waited for, as the agent and as a stand-in", async () => {
  const helper = agentOf(
    executorOf(async ({ begin, chunk, status }) => {
      begin();
      await pause(30);
      chunk("Alien", { lastChunk: true });
      status("COMPLETED");
    }),
  );
  expect((await kit(helper).send("Go")).text).toBe("Alien");

  const agent = kit(relay("helper"), { delegates: { helper } });
  expect((await agent.send("Go")).text).toBe("helper: Alien");
  expect(await agent.delegated("helper")).toMatchObject([{ text: "Go" }]);
});
