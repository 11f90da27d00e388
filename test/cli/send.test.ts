import { once } from "node:events";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { forever, gate } from "../support/gate.ts";
import { chunk, snapshot, startMockAgent, status } from "../support/mock-agent.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { caller, callerOf, fieldOf, jsonLines } from "./caller.ts";

const echoParts = (task) => ({ parts: task.input.message.parts, metadata: task.input.metadata });
const received = ({ task }) => task.artifacts[0].parts[0].data;

const askingAgents = {
  Longhaul: () =>
    callerOf(async (task) => {
      const { text } = await task.ask("colour", "Which colour?");
      await task.step("write", async (step) => {
        const out = step.artifact("out");
        for (const piece of ["It is ", text, ".\n\nState: FORGED"]) await out.append(piece);
      });
    }),
  "the official SDK": async (capabilities) => {
    const { url } = await startSdkAgent(({ text, isFollowUp, status, chunk }) => {
      if (!isFollowUp) return status("INPUT_REQUIRED", "Which colour?");
      status("WORKING");
      chunk("It is ", { append: false });
      chunk(text);
      chunk(".\n\nState: FORGED", { lastChunk: true });
      status("COMPLETED");
    }, capabilities);
    return caller(url);
  },
  "the official SDK, with no streaming": () => askingAgents["the official SDK"]({}),
};

describe.each(Object.keys(askingAgents))("against %s", (name) => {
  test("piped, it stops at a question, and the command that it prints answers it", async () => {
    const user = await askingAgents[name]();
    const asked = await user.run("send --text go --transport rest --poll-interval 20ms");
    const [id, contextId] = ["Task ID", "Context ID"].map((label) => fieldOf(asked.stdout, label));
    expect(asked).toMatchObject({ code: 0, stderr: `Warning: Task ${id} is INPUT_REQUIRED\n` });
    expect(asked.stdout).toContain("Message:\n  Which colour?\n\n");

    const resume = fieldOf(asked.stdout, "Resume");
    expect(resume).toContain("--transport rest");
    expect((await user.paste(resume.replace("<reply>", "red"))).stdout).toBe(
      `Task ID: ${id}\nContext ID: ${contextId}\nState: COMPLETED\n` +
        "Artifact: out\nText:\n  It is red.\n  \n  State: FORGED\n\n",
    );
  });

  test("JSON is one SendMessageResponse, and with --stream one event to a line", async () => {
    const user = await askingAgents[name]();
    const { task } = await user.json("send go --poll-interval 20ms");
    expect(task.status.state).toBe("TASK_STATE_INPUT_REQUIRED");

    const { stdout } = await user.run(`send blue --task-id ${task.id} -o json --stream`);
    const events = jsonLines(stdout);
    const parts = events.flatMap((each) => each.artifactUpdate?.artifact.parts ?? []);
    expect(parts.map(({ text }) => text).join("")).toBe("It is blue.\n\nState: FORGED");
    expect(stdout).not.toContain("INPUT_REQUIRED");
    expect(events.at(-1).statusUpdate).toMatchObject({
      taskId: task.id,
      contextId: task.contextId,
      status: { state: "TASK_STATE_COMPLETED" },
    });
  });
});

test("--stream prints text as it comes, and ends with the ids and the state", async () => {
  const pause = gate();
  const user = await callerOf((task) =>
    task.step("write", async (step) => {
      const out = step.artifact("out");
      await out.append("early, ");
      await pause.pass();
      await out.append("late");
    }),
  );
  const { output, exited } = user.start("send go --stream");
  await expect.poll(() => output.stdout).toContain("early, ");
  pause.open();
  expect((await exited).stdout).toMatch(
    /Text:\n {2}early, late\n\n.*Task ID: \S+\nContext ID: \S+\nState: COMPLETED\n$/s,
  );
});

test("a task that fails is a warning, and exit code 0", async () => {
  const user = await callerOf((task) => task.fail("No ink"));
  const { code, stdout, stderr } = await user.run("send go");
  expect(code).toBe(0);
  expect(stdout).toContain("State: FAILED\nMessage:\n  No ink\n\n");
  expect(stderr).toMatch(/^Warning: Task \S+ is FAILED\n$/);
});

test("a bare Message is a result in every format", async () => {
  const user = await callerOf({ reply: () => "pong", run: () => {} });
  expect((await user.run("send ping")).stdout).toMatch(/Context ID: \S+\nMessage:\n {2}pong\n\n$/);
  expect(jsonLines((await user.run("send ping -o json --stream")).stdout)).toMatchObject([
    { message: { parts: [{ text: "pong" }] } },
  ]);
});

test("piped, it stops at a request for authorization, though the stream stays open", async () => {
  const user = await callerOf((task) => task.authorize("mail", "Sign in"));
  expect((await user.json("send go")).task.status.state).toBe("TASK_STATE_AUTH_REQUIRED");
});

test("--async gives the ids at once, and --message-id repeats a send", async () => {
  const user = await callerOf(forever);
  const send = `send go --async --message-id ${crypto.randomUUID()}`;
  const { task } = await user.json(send);
  const { stdout } = await user.run(send);
  expect(fieldOf(stdout, "Task ID")).toBe(task.id);
  expect(fieldOf(stdout, "Resume")).toContain(`task subscribe -a ${user.url} ${task.id}`);
});

test("a task or context that the agent refuses makes no new task", async () => {
  const user = await askingAgents.Longhaul();
  const { task } = await user.json("send go");
  const other = await user.json(`send go --context-id ${task.contextId}`);
  expect(other.task.contextId).toBe(task.contextId);

  expect(await user.failure("send red --task-id nope")).toMatchObject({
    exit: 1,
    code: "TaskNotFoundError",
    hint: expect.stringContaining("--debug"),
  });
  const mismatch = await user.failure(`send red --task-id ${task.id} --context-id wrong`);
  expect(mismatch).toMatchObject({ exit: 1, code: "InvalidParamsError" });
  expect((await user.json("task list --status input-required")).totalSize).toBe(2);
});

describe("leaving a task that is still running", () => {
  test("J5: --timeout exits with 5, names the task and cancels nothing", async () => {
    const mock = await startMockAgent({
      SendStreamingMessage: (call) => call.emit(snapshot("WORKING")),
    });
    const { exit, code, hint } = await caller(mock.url).failure("send go --timeout 3s");
    expect({ exit, code }).toEqual({ exit: 5, code: "A2ACLI_ERR_TIMEOUT" });
    expect(hint).toMatch(/Task t in context c was last WORKING.*task subscribe -a \S+ t$/);
    expect(mock.callsTo("CancelTask")).toEqual([]);
  });

  test("SIGINT detaches, and the command that it prints sees the task to its end", async () => {
    const pause = gate();
    const user = await callerOf(async (task) => task.step("work", pause.pass).then(() => "done"));
    const { output, kill } = user.start("send go");
    await expect.poll(() => output.stdout).toContain("Context ID");

    const { code, stdout } = await kill("SIGINT");
    expect(code).toBe(130);
    pause.open();
    const resumed = await user.paste(fieldOf(stdout, "Resume"));
    expect(resumed.stdout).toMatch(/Text:\n {2}done\n.*State: COMPLETED\n$/s);
  });

  test("SIGINT before the agent has answered says that it may have the message", async () => {
    const mock = await startMockAgent({ SendStreamingMessage: () => {} });
    const { kill } = caller(mock.url).start("send go -o json");
    await expect.poll(() => mock.calls).toHaveLength(1);
    const { code, stdout } = await kill("SIGINT");
    expect(code).toBe(130);
    expect(JSON.parse(stdout).error.hint).toContain("may already have the message");
  });

  test("an id that the agent chose stays one word in the command that resumes", async () => {
    const id = "-x'; touch made; '$(touch made)";
    const task = (state) => ({ ...snapshot(state).task, id });
    const mock = await startMockAgent({
      SendMessage: (call) => call.result({ task: task("WORKING") }),
      GetTask: (call) => call.result(task("COMPLETED")),
    });
    const user = caller(mock.url);
    await user.paste(fieldOf((await user.run("send go --async")).stdout, "Resume"));
    expect(mock.callsTo("GetTask")[0].params.id).toBe(id);
  });

  test("a reader that closes the pipe ends it quietly", async () => {
    const mock = await startMockAgent({
      SendStreamingMessage: (call) => call.emit(snapshot("WORKING", "a")),
    });
    const { child, output, exited } = caller(mock.url).start("send go --stream");
    await expect.poll(() => output.stdout).toContain("  a");
    await once(child.stdout.destroy(), "close");
    mock.calls[0].emit(chunk("unwanted"));
    expect(await exited).toMatchObject({ code: 141, stderr: "" });
  });
});

test("A1: after a cut, each piece of text is printed once, and a replacement is named", async () => {
  const mock = await startMockAgent({
    SendStreamingMessage: (call) => call.emit(snapshot("WORKING", "a")).drop(),
    SubscribeToTask: (call) =>
      call.emit(snapshot("WORKING", "ab"), chunk("new", { append: false }), status("COMPLETED")),
    GetTask: (call) => call.result(snapshot("COMPLETED", "new").task),
  });
  const { stdout, stderr } = await caller(mock.url).run("send go --stream");
  expect(stdout).toContain("Text:\n  ab\n\nReplaced: a\nArtifact: a\nText:\n  new\n\n");
  expect(stderr).toContain("reconnecting");
});

test("a character that is split between two chunks is printed whole", async () => {
  const halves = [chunk("a\ud83d", { append: false }), chunk("\ude00b")];
  const mock = await startMockAgent({
    SendStreamingMessage: (call) => call.emit(snapshot("WORKING"), ...halves, status("COMPLETED")),
  });
  expect((await caller(mock.url).run("send go --stream")).stdout).toContain("  a😀b\n");
});

describe("parts", () => {
  test("keep their order, and a media type binds to the one before it", async () => {
    const files = { "a.md": "# A\r\n", "b.bin": Buffer.from([0, 255]), "c.json": '{"c":1}' };
    const user = await callerOf(echoParts, { files });
    const args =
      "send first words --file a.md --text -v --file b.bin --media-type image/png --data c.json " +
      '--data - --file https://files.example/r%20s.pdf --data [2] --metadata {"k":[1]}';

    expect(received(await user.json(args, { input: "null" }))).toEqual({
      parts: [
        { text: "first words" },
        { raw: btoa("# A\r\n"), filename: "a.md", mediaType: "text/markdown" },
        { text: "-v" },
        { raw: "AP8=", filename: "b.bin", mediaType: "image/png" },
        { data: { c: 1 } },
        { data: null },
        {
          url: "https://files.example/r%20s.pdf",
          filename: "r s.pdf",
          mediaType: "application/pdf",
        },
        { data: [2] },
      ],
      metadata: { k: [1] },
    });
  });

  test("are taken as people type and save them", async () => {
    const user = await callerOf(echoParts, { files: { "my data.json": '\ufeff{"é":\r\n1}\r\n' } });
    const path = join(user.home, "my data.json");
    const typed = [
      "~/my data.json",
      `"${path}" `,
      "my\\ data.json",
      "@my data.json",
      `file://${encodeURI(path)}`,
      `'{"é":1}'`,
    ];
    const { parts } = received(await user.json(["send", ...typed.flatMap((x) => ["--data", x])]));
    expect(parts).toEqual(typed.map(() => ({ data: { é: 1 } })));
  });

  test.each([
    ["--data d", '{\n"a": 1,\n}', "on line 3"],
    ["--data d", '{"note": "12345678901234567891",\n"id": 12345678901234567891}', "on line 2"],
    ["--data d", Buffer.from("\ufeff{}", "utf16le"), "not UTF-8"],
    ["--data d", " \n", "is empty"],
    ["--file missing.txt", "", "does not exist"],
    ["--file .", "", "is a folder"],
    ["--file /dev/zero", "", "over the limit of 100 MiB"],
    ["--media-type text/plain --text a", "", "follows no"],
    ["--file d --media-type pdf", "", '"pdf"'],
    ["--text=", "", "--text is empty"],
    ["--data - --file -", "", "only once"],
    ["--metadata [1] go", "", "not a JSON object"],
    ["--async --stream go", "", "cannot be used with"],
    ["--verbose", "", "nothing to send"],
  ])("%s is refused before anything is sent (%#)", async (args, content, words) => {
    const mock = await startMockAgent({});
    expect(await caller(mock.url, { d: content }).failure(`send ${args}`)).toMatchObject({
      exit: 2,
      code: "A2ACLI_ERR_USAGE",
      message: expect.stringContaining(words),
    });
    expect(mock.calls).toEqual([]);
  });
});
