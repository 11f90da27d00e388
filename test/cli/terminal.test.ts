import { expect, test } from "vitest";
import { z } from "zod";
import { forever, gate } from "../support/gate.ts";
import { chunk, snapshot, startMockAgent, status } from "../support/mock-agent.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { CTRL_C, CTRL_D } from "../support/terminal.ts";
import { caller, callerOf, fieldOf } from "./caller.ts";

const asksColour = async (task) => {
  const { data } = await task.ask("colour", "Which colour?", { schema: z.enum(["red", "blue"]) });
  return `It is ${data}`;
};

test("it shows progress and text as they come, and leaves only the text behind", async () => {
  const [reading, writing] = [gate(), gate()];
  const user = await callerOf((task) =>
    task.step("write", async (step) => {
      await step.progress("Reading sources");
      await reading.pass();
      const out = step.artifact("report");
      await out.append("Early, ");
      await writing.pass();
      await out.append("late.");
    }),
  );

  const terminal = user.terminal("send go");
  await terminal.sees("Working · Reading sources");
  reading.open();
  await terminal.sees("Early, ");
  writing.open();

  const { code, screen } = await terminal.exited;
  expect(code).toBe(0);
  expect(screen).toMatch(/── report\nEarly, late\.\n\nTask ID: .*\nState: COMPLETED\n$/s);
  expect(screen).not.toContain("Reading sources");
});

test("it says that it is reconnecting when a server shuts down", async () => {
  const user = await callerOf((task) => task.step("work", forever));
  const terminal = user.terminal("send go");
  await terminal.sees("Working");
  await user.server.close();
  await terminal.sees("Reconnecting");
  terminal.type(CTRL_C);
  expect((await terminal.exited).code).toBe(130);
});

test("it asks inline, and asks again when the answer is refused", async () => {
  const terminal = (await callerOf(asksColour)).terminal("send go");
  await terminal.sees("One of: red, blue");
  await terminal.sees("> ");
  terminal.type("green\r");
  await terminal.sees("does not fit the question");
  await terminal.sees("> ");
  terminal.type("blue\r");

  const { code, screen } = await terminal.exited;
  expect(code).toBe(0);
  expect(screen).toMatch(/\n> blue\n\n── result\nIt is blue\n/);
});

test("it holds a conversation with an agent on the official SDK", async () => {
  const { url } = await startSdkAgent(({ text, status, chunk }) => {
    if (text !== "two") return status("INPUT_REQUIRED", `After ${text}?`);
    chunk("three", { append: false });
    status("COMPLETED");
  });
  const terminal = caller(url).terminal("send zero");
  for (const [question, answer] of [
    ["After zero?", "one"],
    ["After one?", "two"],
  ]) {
    await terminal.sees(question);
    await terminal.sees("> ");
    terminal.type(`${answer}\r`);
  }
  const { screen } = await terminal.exited;
  expect(screen).toMatch(/three\n.*State: COMPLETED/s);
  expect(screen.match(/After/g)).toHaveLength(2);
});

test("an answer can be a file", async () => {
  const agent = async (task) => (await task.ask("notes", "Notes?")).files[0].readText();
  const terminal = (await callerOf(agent, { files: { "n.txt": "noted" } })).terminal("send go");
  await terminal.sees("> ");
  terminal.type("/file m.txt\r");
  await terminal.sees("does not exist");
  await terminal.sees("> ");
  terminal.type("/file n.txt\r");
  expect((await terminal.exited).screen).toContain("noted");
});

test("a question that someone else answers is taken away", async () => {
  const user = await callerOf(asksColour);
  const { task } = await user.json("send go");
  const terminal = user.terminal(`task subscribe ${task.id}`);
  await terminal.sees("> ");
  await user.json(`send red --task-id ${task.id}`);
  expect((await terminal.exited).screen).toMatch(/It is red\n.*State: COMPLETED/s);
});

test("a credential is not echoed, or logged", async () => {
  const user = await callerOf(async (task) => {
    const { credential } = await task.authorize("mail", "Paste a token");
    return `${credential.reveal().length} characters`;
  });
  const terminal = user.terminal("send go --debug");
  await terminal.sees("Ctrl-C leaves it for later");
  await terminal.sees("> ");
  terminal.type("hunter22\r");

  const { raw } = await terminal.exited;
  expect(raw).toContain("8 characters");
  expect(raw).not.toContain("hunter22");
});

test.each([
  ["Ctrl-C", CTRL_C, 130],
  ["Ctrl-D", CTRL_D, 0],
])("%s at a question leaves it open, and prints how to answer", async (_, key, exitCode) => {
  const user = await callerOf(asksColour);
  const terminal = user.terminal("send go");
  await terminal.sees("> ");
  terminal.type(key);

  const { code, screen } = await terminal.exited;
  expect(code).toBe(exitCode);
  const resumed = await user.paste(fieldOf(screen, "Resume").replace("<reply>", "red"));
  expect(resumed.stdout).toContain("It is red");
});

test("Ctrl-C detaches from a running task, and does not repeat the token", async () => {
  const user = await callerOf((task) => task.step("work", forever));
  const terminal = user.terminal("send go --bearer sesame-123");
  await terminal.sees("Working");
  terminal.type(CTRL_C);

  const { code, screen } = await terminal.exited;
  const id = fieldOf(screen, "Task ID");
  expect(code).toBe(130);
  expect(fieldOf(screen, "Resume")).toContain(`-a ${user.url} ${id} # with the same --bearer`);
  expect(screen).not.toContain("sesame");
  expect((await user.json(`task get ${id}`)).status.state).toBe("TASK_STATE_WORKING");
});

test.each([
  ["--plain", {}],
  ["-o json", {}],
  ["--stream", { TERM: "dumb" }],
])("with %s %j it neither prompts nor draws", async (flags, env) => {
  const { code, raw } = await (await callerOf(asksColour)).terminal(`send go ${flags}`, env).exited;
  expect(code).toBe(0);
  expect(raw).toContain("INPUT_REQUIRED");
  expect(raw).not.toContain("\x1b");
});

test("an agent's terminal escapes are not passed on, in any view", async () => {
  const escapes = "a\x1b]0;title\x07\x1b[2Jb\x9b3Jc\r\b\x1bcd";
  const parts = [{ text: escapes }, { data: escapes }, { raw: "", filename: escapes }];
  const mock = await startMockAgent(
    {
      SendStreamingMessage: (call) =>
        call.emit(
          snapshot("WORKING"),
          chunk("", { append: false, artifact: { name: escapes, parts } }),
          chunk("split\x1b"),
          chunk("[2J"),
          status("FAILED", escapes),
        ),
      GetTask: (call) => call.error(-32001, escapes),
    },
    { name: escapes },
  );

  const user = caller(mock.url);
  const commands = ["send go", "send go --stream --verbose --debug", "card get", "task get t"];
  for (const command of [...commands, "send go -o json"]) {
    const { stdout, stderr } = await user.run(command);
    expect(stdout + stderr).toMatch(/abc|a\\u001b/);
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]/u);
  }
  const { raw } = await user.terminal("send go").exited;
  expect(raw).toContain("split");
  for (const sequence of ["\x1b]", "\x1b[2J", "\x9b", "\b", "\x1bc"]) {
    expect(raw).not.toContain(sequence);
  }
});
