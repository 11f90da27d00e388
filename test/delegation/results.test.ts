import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { describe, expect, test } from "vitest";
import { download, sha256 } from "../support/bytes.ts";
import { collectGarbage } from "../support/garbage.ts";
import { forever, gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import { countRows, dumpStore, inspectStore, startServer } from "../support/server.ts";
import { artifactText, stateOf } from "../support/wire.ts";
import {
  agentSays,
  child,
  foreign,
  mirrors,
  parent,
  QUICK,
  taskIn,
  untilMirrors,
  withText,
} from "./scene.ts";

describe("a delegated task", () => {
  test("gives its text, data, files and artifacts, is mirrored, and adds nothing to the parent's artifacts", async () => {
    const worker = await child(async (task) => {
      await task.step("write", async (step) => {
        const out = step.artifact("out");
        for (const word of ["got ", task.input.text]) await out.append(word);
      });
      await task.artifact("plan", { count: 1 });
      await task.artifact("result", { count: 2 });
      await task.artifact("note", { raw: "aGk=", filename: "note.txt" });
    });
    let result;
    const running = await startServer(async (task) => {
      result = await task.delegate("job", { to: worker.url, message: "this" });
    });

    const task = await running.wire.send("go");
    const [{ id, contextId }] = await worker.tasks();
    expect([stateOf({ task }), task.artifacts]).toEqual(["COMPLETED", undefined]);
    expect(result).toMatchObject({
      text: "got this",
      data: { count: 2 },
      agent: worker.url,
      task: { id, contextId },
    });
    expect([result.artifacts.length, await result.files[0].readText()]).toEqual([4, "hi"]);
    await untilMirrors(running, task.id, [
      { state: "COMPLETED", taskId: id, operation: "job", artifacts: result.artifacts },
    ]);
    expect((await running.wire.rpc("ListTasks", {})).totalSize).toBe(1);
  });

  test("leaves its parent parked, and is followed across a restart without being sent again", async () => {
    const half = gate();
    const worker = await child((task) =>
      task.step("write", async (step) => {
        const out = step.artifact("out");
        await out.append("a");
        await half.pass();
        await out.append("b");
      }),
    );
    const first = await parent({ to: worker.url });
    const { id } = await first.wire.start();
    await untilMirrors(first, id, [{ artifacts: [{ parts: [{ text: "a" }] }] }]);
    await expect.poll(async () => (await inspectStore(first).tasks.get(id)).holder).toBeNull();

    const { wire } = await first.restart();
    half.open();
    expect(artifactText(await wire.until(id, "COMPLETED"))).toBe("ab");
    expect(await worker.states()).toEqual(["COMPLETED"]);
  });

  test("keeps nothing of its parked parent in memory", async () => {
    const worker = await child(forever);
    let run = new WeakRef({});
    const running = await startServer(async (task) => {
      run = new WeakRef(task);
      await task.delegate("job", { to: worker.url, message: "hi" });
      return task.id;
    });
    const { id } = await running.wire.start();
    await expect.poll(async () => (await inspectStore(running).tasks.get(id)).holder).toBeNull();
    await expect
      .poll(() => collectGarbage() ?? run.deref() === undefined, { interval: 200 })
      .toBe(true);
    await untilMirrors(running, id, [{ state: "WORKING" }]);
  });

  test("may be a bare Message, which gives no task", async () => {
    const worker = await child({ run() {}, reply: () => "at once" });
    const { wire } = await startServer(async (task) => {
      const result = await task.delegate("job", { to: worker.url, message: "hi" });
      return [result.text, "task" in result && result.task !== undefined];
    });
    expect((await wire.send("go")).artifacts[0].parts[0].data).toEqual(["at once", false]);
  });

  test("on an agent that only polls, and answers in its closing message, is followed to the end", async () => {
    let polls = 0;
    const done = { status: { state: "TASK_STATE_COMPLETED", message: agentSays("the answer") } };
    const other = await foreign({
      SendMessage: () => ({ task: taskIn("SUBMITTED") }),
      GetTask: () => taskIn("WORKING", ++polls > 2 && done),
    });
    const { wire } = await parent(
      { to: "other" },
      { remotes: { other: { url: other.url, pollInterval: 5 } } },
    );
    expect(artifactText(await wire.send("go"))).toBe("the answer");
  });

  test("can run on the parent's own server, even when that has room for only one task", async () => {
    const { wire } = await startServer(
      [
        (task) => task.delegate("job", { to: "worker", message: "x" }).then(({ text }) => text),
        { name: "worker", run: () => "done" },
      ],
      { limits: { runningTasks: 1 } },
    );
    expect(artifactText(await wire.send("go"))).toBe("done");
  });

  test("is one of many under Promise.all, and the parent is not replayed for each", async () => {
    const worker = await child((task) => `${task.input.text}!`);
    let runs = 0;
    const { wire } = await startServer(async (task) => {
      runs++;
      const jobs = Array.from({ length: 200 }, (_, index) =>
        task.delegate(`job-${index}`, { to: worker.url, message: `${index}` }),
      );
      return (await Promise.all(jobs)).map(({ text }) => text).join("");
    });
    expect(artifactText(await wire.send("go"))).toBe(
      Array.from({ length: 200 }, (_, index) => `${index}!`).join(""),
    );
    expect(runs).toBeLessThan(10);
  });

  test("goes with its parent when that is removed", async () => {
    const worker = await child(() => randomBytes(400_000));
    const running = await parent(
      { to: worker.url },
      { retention: [{ after: 0 }] },
      { deduplicate: false },
    );
    await running.wire.send("go");
    for (const table of ["tasks", "events", "checkpoints", "blobs"]) {
      await expect.poll(() => countRows(running, table)).toBe(0);
    }
  });
});

describe("files", () => {
  const big = randomBytes(1_500_000);

  test("go down inside the message, and come back copied, so they outlive the child and a later failure", async () => {
    const worker = await child(async (task) =>
      Buffer.from(await task.input.files[0].readBytes()).reverse(),
    );
    const { wire } = await startServer(async (task) => {
      const { files } = await task.delegate("flip", { to: worker.url, message: task.input.files });
      await task.step("stop the child", () => worker.server.close());
      await task
        .delegate("again", { to: worker.url, message: "x", policy: { ...QUICK, escalate: false } })
        .catch(() => {});
      return files[0];
    });
    const [{ url }] = (await wire.send([{ raw: big.toString("base64") }])).artifacts[0].parts;
    expect(sha256(await download(url))).toBe(sha256(Buffer.from(big).reverse()));
  });

  test("are fetched only from the child's own origin", async () => {
    let strayed = 0;
    const elsewhere = await listen(createServer((_, response) => response.end(`${++strayed}`)));
    // The mock answers any GET with its card.
    const parts = () => [
      { url: `${other.url}/own.txt` },
      { url: `${elsewhere.url}/theirs.txt` },
      { url: "s3://bucket/key" },
    ];
    const other = await foreign({
      SendMessage: () => ({
        task: taskIn("COMPLETED", { artifacts: [{ artifactId: "a", parts: parts() }] }),
      }),
    });
    const { wire } = await startServer(async (task) => {
      const { files } = await task.delegate("job", { to: other.url, message: "x" });
      return [JSON.parse(await files[0].readText()).name, files[1].url, files[2].url].join(" ");
    });
    expect(artifactText(await wire.send("go"))).toBe(
      `mock ${elsewhere.url}/theirs.txt s3://bucket/key`,
    );
    expect(strayed).toBe(0);
  });
});

describe("choosing the agent", () => {
  test("by name uses credentials for the original caller, which reach neither the store nor the log", async () => {
    const worker = await child((task) => task.caller.id, {
      authenticate: ({ headers }) => ({ id: `${headers.authorization?.length}` }),
    });
    const credentials = ({ caller }) => `secret-token-of-${caller.id}`;
    const running = await parent(
      { to: "worker" },
      {
        remotes: { worker: { url: worker.url, credentials } },
        authenticate: () => ({ id: "ann" }),
      },
    );

    expect(artifactText(await running.wire.send("go"))).toBe(
      `${"Bearer secret-token-of-ann".length}`,
    );
    expect(`${await dumpStore(running)} ${JSON.stringify(running.logs)}`).not.toContain(
      "secret-token",
    );
  });

  test("by name calls it through the remote's own fetch", async () => {
    const worker = await child(() => "done");
    const methods = new Set();
    const send = (url, init) => methods.add(init.method ?? "GET") && fetch(url, init);
    const remotes = { worker: { url: worker.url, fetch: send } };
    const running = await parent({ to: "worker" }, { remotes });

    expect(artifactText(await running.wire.send("go"))).toBe("done");
    expect(methods).toEqual(new Set(["GET", "POST"]));
  });

  test("by a URL with a password in it shows that password nowhere", async () => {
    const other = await foreign({ SendMessage: () => ({ task: taskIn("REJECTED") }) });
    const running = await parent({ to: other.url.replace("//", "//ann:hunter2@") });
    const task = await running.wire.send("go");
    expect(other.calls[0].headers.authorization).toBe(`Basic ${btoa("ann:hunter2")}`);
    expect(JSON.stringify([task, running.logs, await dumpStore(running)])).not.toContain("hunter2");
  });

  test("by skill passes over agents whose card lacks it, without sending them anything", async () => {
    const skills = [{ id: "translate", name: "Translate", description: "", tags: ["language"] }];
    const without = await foreign({});
    const able = await foreign(
      { SendMessage: () => ({ task: taskIn("COMPLETED", withText("bonjour")) }) },
      { skills },
    );
    const running = await parent({ to: [without.url, able.url], skill: "language" });

    const task = await running.wire.send("hello");
    expect([artifactText(task), without.calls]).toEqual(["bonjour", []]);
    expect((await mirrors(running, task.id))[0].verdict).toBe("rejected");
  });

  test.each([
    [
      { to: "serach" },
      'no remote agent named "serach". Use a URL, or the name of a served agent or a remote (test, search)',
    ],
    [{ to: "search", message: [] }, "Give something to send"],
    [{ to: [] }, "Name at least one agent"],
    [{ to: "search", retries: 2 }, '"retries"'],
  ])("wrongly says what is wrong (%#)", async (options, words) => {
    const run = (task) =>
      task.delegate("job", { message: "x", ...options }).catch((error) => error.message);
    const { wire } = await startServer(run, { remotes: { search: "http://127.0.0.1:1" } });
    expect(artifactText(await wire.send("go"))).toContain(words);
  });
});
