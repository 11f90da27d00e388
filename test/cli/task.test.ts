import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { forever, gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import { snapshot, startMockAgent, status, taskOf } from "../support/mock-agent.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { CTRL_C } from "../support/terminal.ts";
import { caller, callerOf, fieldOf, jsonLines } from "./caller.ts";

const sent = async (user, flags = "--async") => (await user.json(`send go ${flags}`)).task.id;

describe("task get", () => {
  test("renders every kind of part, and history when asked", async () => {
    const user = await callerOf(async (task) => {
      const file = { raw: "AAEC", filename: "x.bin", mediaType: "image/png" };
      await task.artifact("all", [{ text: "words" }, { data: { n: 1 } }, file]);
    });
    const id = await sent(user, "--wait");

    const { stdout } = await user.run(`task get ${id}`);
    expect(stdout).toContain(
      'Artifact: all\nText:\n  words\n\nData:\n  {\n    "n": 1\n  }\n\n' +
        "File: x.bin\nMedia type: image/png\nSize: 3 bytes\n",
    );
    expect(stdout).not.toContain("History");
    expect((await user.run(`task get ${id} --history 1`)).stdout).toContain(
      "History: user\nText:\n  go\n\n",
    );
    expect(jsonLines((await user.run(`task get ${id} -o json --stream`)).stdout)).toMatchObject([
      { id },
    ]);
  });

  test("--wait polls through a state that it does not know", async () => {
    const states = ["WORKING", "UNSPECIFIED", "COMPLETED"];
    const mock = await startMockAgent({
      GetTask: states.map((state) => (call) => call.result(taskOf(state, "text"))),
    });
    const task = await caller(mock.url).json("task get t --wait --poll-interval 10ms");
    expect(task.status.state).toBe("TASK_STATE_COMPLETED");
    expect(mock.calls.map(({ method }) => method)).toEqual(states.map(() => "GetTask"));
  });
});

test("task subscribe streams without --stream, and its JSON is then one Task", async () => {
  const mock = await startMockAgent({
    GetTask: (call) => call.result(taskOf("WORKING", "text")),
    SubscribeToTask: (call) => call.emit(snapshot("WORKING", "text"), status("COMPLETED")),
  });
  expect(await caller(mock.url).json("task subscribe t")).toMatchObject(
    JSON.parse(JSON.stringify(taskOf("COMPLETED", "text"))),
  );
  expect(mock.callsTo("SubscribeToTask")).toHaveLength(1);
});

test("task list filters and pages", async () => {
  const user = await callerOf((task) => (task.input.text === "go" ? "done" : task.reject("no")));
  const ids = [await sent(user, "--wait"), await sent(user, "--wait")];
  await user.json("send other");

  const list = "task list --status completed --since 1h --limit 1";
  const { stdout } = await user.run(list);
  expect([fieldOf(stdout, "Task ID"), fieldOf(stdout, "Total")]).toEqual([ids[1], "2"]);
  const rest = await user.json(`${list} --page-token=${fieldOf(stdout, "Next page token")}`);
  expect(rest).toMatchObject({ tasks: [{ id: ids[0] }], nextPageToken: "" });
  const all = jsonLines((await user.run(`${list} --all -o json --stream`)).stdout);
  expect(all.map(({ id }) => id)).toEqual(ids.toReversed());
});

test.each([
  ["Longhaul", () => callerOf(forever)],
  ["the official SDK", async () => caller((await startSdkAgent(forever)).url)],
])(
  "D4: on %s, cancelling twice is no error, and errors are alike on both bindings",
  async (_, start) => {
    const user = await start();
    const id = await sent(user);
    expect(fieldOf((await user.run(`task cancel ${id}`)).stdout, "State")).toBe("CANCELED");
    expect((await user.json(`task cancel ${id}`)).status.state).toBe("TASK_STATE_CANCELED");

    for (const [transport, a2aCode] of [
      ["jsonrpc", -32001],
      ["http+json", 404],
    ]) {
      const failure = await user.failure(
        `task cancel nope --transport grpc --transport ${transport}`,
      );
      expect(failure).toMatchObject({ exit: 1, code: "TaskNotFoundError", a2aCode });
    }
  },
);

describe("task push-config", () => {
  test("creates, reads, lists and deletes a webhook, which gets the task's events", async () => {
    const pause = gate();
    const posts = [];
    const hook = await listen(
      createServer((request, response) => {
        posts.push(request.headers.authorization);
        response.end();
      }),
    );
    const user = await callerOf((task) => task.step("work", pause.pass), {
      webhooks: { allow: ["127.0.0.1"] },
    });
    const id = await sent(user);

    const flags = `--url ${hook.url} --id mine --token tok --auth-credentials sesame --debug`;
    const created = await user.run(`task push-config create ${id} ${flags}`);
    expect(fieldOf(created.stdout, "Config ID")).toBe("mine");
    expect(created.stdout + created.stderr).not.toMatch(/sesame|"tok"/);
    expect(await user.json(`task push-config get ${id} mine`)).toMatchObject({ id: "mine" });
    expect((await user.json(`task push-config list ${id}`)).configs).toHaveLength(1);

    pause.open();
    await expect.poll(() => posts).toContain("Bearer sesame");
    await user.json(`task push-config delete ${id} mine`);
    expect((await user.run(`task push-config list ${id}`)).stdout).toBe("Total: 0\n");
  });

  test("is not tried on an agent whose card has no webhooks", async () => {
    const mock = await startMockAgent({});
    const { code } = await caller(mock.url).failure("task push-config list t");
    expect([code, mock.calls]).toEqual(["PushNotificationNotSupportedError", []]);
  });
});

describe("task download", () => {
  const contents = (folder) =>
    Object.fromEntries(
      readdirSync(folder).map((name) => [name, `${readFileSync(join(folder, name))}`]),
    );

  async function callerOfParts(parts) {
    const artifacts = parts.map((part, index) => ({ artifactId: `a${index}`, parts: [part] }));
    const task = taskOf("COMPLETED", [], { artifacts });
    return caller((await startMockAgent({ GetTask: (call) => call.result(task) })).url);
  }

  test("saves text, data, streamed bytes and large files exactly", async () => {
    const large = randomBytes(400_000).toString("hex");
    const user = await callerOf(async (task) => {
      await task.artifact("notes", { text: "a\r\n\x1b[1m", mediaType: "text/markdown" });
      await task.artifact("facts", { n: 1 });
      await task.artifact("pair", [{ raw: btoa("one") }, { raw: btoa("two") }]);
      await task.step("write", async (step) => {
        const out = step.artifact("big.bin");
        for (const piece of ["head ", large]) await out.append(Buffer.from(piece));
      });
    });
    const id = await sent(user, "--wait");

    await user.paste(fieldOf((await user.run(`task get ${id}`)).stdout, "Download"));
    expect(contents(join(user.home, id))).toEqual({
      "notes.md": "a\r\n\x1b[1m",
      "facts.json": '{\n  "n": 1\n}\n',
      pair: "one",
      "pair-2": "two",
      "big.bin": `head ${large}`,
    });
    await user.json(`task download ${id} --artifact facts --dir one`);
    expect(readdirSync(join(user.home, "one"))).toEqual(["facts.json"]);
  });

  test("keeps separate files apart, and joins bytes only if the artifact is the file or on request", async () => {
    const png = (text, filename) => ({ raw: btoa(text), mediaType: "image/png", filename });
    const user = await callerOf(async (task) => {
      const code = [
        { text: "a", filename: "a.py" },
        { text: "b", filename: "b.css" },
        { text: "c" },
      ];
      await task.artifact("code", code);
      await task.artifact("main.py", "main");
      await task.artifact("For example.com", [png("1"), png("2")]);
      await task.artifact("pics", [png("3", "image.png"), png("4", "image.png")]);
      await task.artifact("report.md", [{ text: "# hi" }, { data: 1 }]);
      await task.step("write", async (step) => {
        const out = step.artifact("audio", { filename: "talk.mp3", mediaType: "audio/mpeg" });
        for (const piece of "56") await out.append(Buffer.from(piece));
      });
    });
    const id = await sent(user, "--wait");

    const { stderr } = await user.run(`task download ${id} --dir all`);
    expect(contents(join(user.home, "all"))).toEqual({
      "a.py": "a",
      "b.css": "bc",
      "main.py": "main",
      "For example.com.png": "1",
      "For example.com-2.png": "2",
      "image.png": "3",
      "image-2.png": "4",
      "report.md": "# hi",
      "report.md.json": "1\n",
      "talk.mp3": "56",
    });
    expect(stderr).toMatch(/image\.png are saved apart.*--join/);
    expect(stderr).toContain("Joined: 2 parts in all/talk.mp3");

    await user.json(`task download ${id} --artifact pics --join --dir one`);
    expect(contents(join(user.home, "one"))).toEqual({ "image.png": "34" });
  });

  test("writes only inside its folder, whatever the files are called", async () => {
    const names = ["../up.txt", "/abs/up.txt", "..\\up.txt", "..", ".env", "CON", "é".repeat(300)];
    const user = await callerOfParts(names.map((filename) => ({ raw: btoa("x"), filename })));
    await user.json("task download t");
    expect(readdirSync(user.home)).toEqual(["t"]);
    expect(readdirSync(join(user.home, "t")).sort()).toEqual(
      ["up.txt", "up-2.txt", "up-3.txt", "file", "env", "_CON", "é".repeat(50)].sort(),
    );
  });

  test("replaces a file only with --force, and never writes through a link", async () => {
    const user = await callerOfParts([{ raw: btoa("new"), filename: "x.txt" }]);
    const [folder, outside] = [join(user.home, "t"), join(user.home, "outside")];
    mkdirSync(folder);
    writeFileSync(outside, "old");
    symlinkSync(outside, join(folder, "x.txt"));

    await user.json("task download t");
    expect(contents(folder)).toEqual({ "x.txt": "old", "x-2.txt": "new" });
    await user.json("task download t --force");
    expect(contents(folder)).toEqual({ "x.txt": "new", "x-2.txt": "new" });
    expect(readFileSync(outside, "utf8")).toBe("old");
  });

  test("fails for a file that is elsewhere or corrupt, and saves the others", async () => {
    const elsewhere = await listen(createServer((_, response) => response.end("far")));
    const user = await callerOfParts([
      { url: `${elsewhere.url}/far`, filename: "far" },
      { raw: btoa("bad"), filename: "bad", metadata: { "urn:longhaul:file": { sha256: "00" } } },
      { raw: btoa("near"), filename: "near" },
    ]);
    const refused = await user.failure("task download t");
    expect(refused).toMatchObject({ exit: 1, hint: expect.stringContaining("--any-origin") });
    expect(contents(join(user.home, "t"))).toEqual({ near: "near" });

    const corrupt = await user.failure("task download t --any-origin --force");
    expect(corrupt.code).toBe("LONGHAUL_ERR_CORRUPT_FILE");
    expect(contents(join(user.home, "t"))).toEqual({ far: "far", near: "near" });
  });

  test("shows progress on a terminal, and Ctrl-C leaves no half of a file", async () => {
    const slow = await listen(
      createServer((_, response) =>
        response.writeHead(200, { "content-length": 2000 }).write("x".repeat(1000)),
      ),
    );
    const user = await callerOfParts([{ url: slow.url, filename: "slow.bin" }]);
    const terminal = user.terminal("task download t --any-origin");
    await terminal.sees("50% of 2.0 kB slow.bin");
    terminal.type(CTRL_C);
    expect((await terminal.exited).code).toBe(130);
    expect(readdirSync(join(user.home, "t"))).toEqual([]);
  });
});
