import { createHash } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { describe, expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { startServer } from "../support/server.ts";
import { freshStore } from "../support/stores.ts";
import { artifactText, fold, refusal, stateOf, userMessage } from "../support/wire.ts";
import { askOnce, echo, hang, isChunk, overEachBinding, state, writer } from "./scene.ts";

const CARD = "/.well-known/agent-card.json";
const cardAt = async (url) => (await fetch(url + CARD)).json();
const named = (name, fields) => ({ name, run: () => name, ...fields });

describe("the card", () => {
  test("says where the agent is, and declares our extensions", async () => {
    const { wire } = await startServer(echo);
    const card = await cardAt(wire.url);
    expect(card).toMatchObject({
      name: "test",
      version: "1.0.0",
      supportedInterfaces: [
        { url: wire.url, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
        { url: wire.url, protocolBinding: "HTTP+JSON", protocolVersion: "1.0" },
      ],
      capabilities: {
        streaming: true,
        pushNotifications: true,
        extensions: [
          { uri: "urn:longhaul:replay" },
          { uri: "urn:longhaul:deduplication" },
          { uri: "urn:longhaul:webhooks" },
        ],
      },
      skills: [{ id: "test", tags: ["test"] }],
    });
  });

  test("does not claim deduplication for an agent that turns it off", async () => {
    const { wire } = await startServer({ run: echo, deduplicate: false });
    expect(JSON.stringify(await cardAt(wire.url))).not.toContain("deduplication");
  });

  test("L2: uses the public URL, and never what a forwarding header says", async () => {
    const headers = { "x-forwarded-host": "evil.example", forwarded: "host=evil.example" };
    for (const publicUrl of ["https://agents.example.com/a2a/", undefined]) {
      const { server } = await startServer(echo, publicUrl && { publicUrl });
      const card = await (await fetch(server.url + CARD, { headers })).json();
      const url = `${publicUrl ?? `${server.url}/`}agents/test`;
      expect(card.supportedInterfaces.map((each) => each.url)).toEqual([url, url]);
      expect(server.agents[0].url).toBe(url);
    }
  });

  test("can be cached", async () => {
    const { wire } = await startServer(echo);
    const etag = (await wire.http("GET", CARD)).headers.get("etag");
    expect((await wire.with({ "if-none-match": etag }).http("GET", CARD)).status).toBe(304);
    expect((await wire.with({ "if-none-match": '"old"' }).http("GET", CARD)).status).toBe(200);
  });
});

overEachBinding((start) => {
  test("several agents share a port and nothing else, and the first is also at the root", async () => {
    const { wire: first, server } = await start([named("first"), named("second.v2")]);
    const second = first.at(`${server.url}/agents/second.v2/`);
    const root = first.at(server.url);
    const { messageId } = userMessage("");

    const task = await first.send("go", { messageId });
    expect(await root.send("go", { messageId })).toEqual(task);
    expect(artifactText(await second.send("go", { messageId }))).toBe("second.v2");
    expect((await refusal(second.get(task.id))).reason).toBe("TASK_NOT_FOUND");
    expect((await second.list()).totalSize).toBe(1);

    const cards = await Promise.all([root, first, second].map(({ url }) => cardAt(url)));
    expect(cards.map((card) => card.name)).toEqual(["first", "first", "second.v2"]);
    expect((await refusal(first.at(`${server.url}/agents/third`).list())).status).toBe(404);
  });

  test("a shutdown ends streams, tells a blocked sender its task, and loses nothing", async () => {
    const { wire, restart } = await start(writer("a", gate()));
    const stream = await wire.sendStream();
    const { taskId } = (await stream.until(isChunk("a"))).artifactUpdate;
    const blocked = refusal(wire.send("go"));
    await expect.poll(async () => (await wire.list()).totalSize).toBe(2);

    const next = (await restart(writer("a", "b"))).wire;
    expect((await stream.all()).map(stateOf)).toEqual(["SUBMITTED", "WORKING", undefined]);
    const error = await blocked;
    expect(error).toMatchObject({ reason: "UNAVAILABLE", status: 503 });
    expect(error.headers.get("retry-after")).toBe("1");

    expect(artifactText(await next.until(error.taskId, "COMPLETED"), "out")).toBe("ab");
    const rest = await (await next.replay(taskId, stream.ids.at(-1))).all();
    expect(artifactText(fold([...stream.events, ...rest]), "out")).toBe("ab");
  });
});

describe("a server", () => {
  test("listens on loopback unless told otherwise", async () => {
    const { server } = await startServer(echo);
    expect(server.url).toBe(`http://127.0.0.1:${server.port}`);
  });

  test("closes though a step, a reply and a half-sent request never end", async () => {
    const thinking = gate();
    const reply = ({ text }) => (text === "think" ? thinking.pass() : undefined);
    const { wire, server } = await startServer({ run: hang, reply });
    await wire.start();
    const waiting = refusal(wire.send("think"));
    const socket = connect(server.port, "127.0.0.1").on("error", () => {});
    await once(socket, "connect");
    socket.write("POST / HTTP/1.1\r\n");
    await thinking.reached;

    await Promise.all([server.close(), server.close(), waiting]);
    await expect.poll(() => socket.resume().closed).toBe(true);
    await expect(wire.list()).rejects.toThrow("fetch failed");
  });

  test("does not wait for a connection that was never used", async () => {
    const thinking = gate();
    const { wire, server } = await startServer({
      run: echo,
      reply: () => thinking.pass().then(() => "in time"),
    });
    const unused = connect(server.port, "127.0.0.1").resume();
    await once(unused, "connect");
    const sending = wire.send("hi");
    await thinking.reached;

    // Were it closed only when the grace runs out, the reply under way would be cut with it.
    const closing = server.close();
    await once(unused, "close");
    thinking.open();
    expect((await sending).parts).toEqual([{ text: "in time" }]);
    await closing;
  });

  test("gives new tasks to the first revision, and old ones to their own", async () => {
    const old = { run: askOnce, revision: 1 };
    const current = { run: () => "new", revision: 2 };
    const first = await startServer(old);
    const { id: taskId } = await first.wire.send("go");

    const without = await first.restart(current);
    const stranded = { agent: "test", revision: "1", tasks: 1 };
    expect(await without.server.stranded()).toEqual([stranded]);
    expect(without.logs).toMatchObject([stranded]);

    const { wire, server } = await without.restart([current, old]);
    expect(server.agents).toHaveLength(1);
    expect(artifactText(await wire.send("go"))).toBe("new");
    expect(artifactText(await wire.send("red", { taskId }))).toBe("red");
  });

  test.each([
    [{ agents: [] }, "at least one agent"],
    [{ port: 70_000 }, "0 to 65535"],
    [{ prot: 1 }, "prot"],
    [{ publicUrl: "agents.example.com" }, "full URL"],
    [{ lease: "10" }, "not a duration"],
    [{ limits: { requestByte: 1 } }, "requestByte"],
    [{ limits: { runningTasks: 0 } }, "limits.runningTasks"],
    [{ log: "loud" }, "debug, info"],
    [{ log: { level: "debug" } }, "pino logger"],
  ])("refuses the options %j", async (options, words) => {
    await expect(startServer(echo, options)).rejects.toThrow(words);
  });

  test("takes an option that is undefined for one that is absent", async () => {
    const limits = { runningTasks: undefined };
    const { wire } = await startServer(echo, { host: undefined, lease: undefined, limits });
    expect(state(await wire.send("go"))).toBe("COMPLETED");
  });

  test("that cannot start leaves its store free", async () => {
    const store = await freshStore();
    const { port } = (await startServer(echo)).server;
    await expect(startServer(echo, { store, port })).rejects.toMatchObject({ code: "PORT_IN_USE" });
    await expect(startServer([echo, echo], { store })).rejects.toThrow('named "test"');
    expect(state(await (await startServer(echo, { store })).wire.send("go"))).toBe("COMPLETED");
  });
});

describe("the log", () => {
  test("has one line for each change of state, with the task's ids", async () => {
    const { wire, logs } = await startServer(async (task) => {
      await task.progress("not a change of state");
      await task.ask("colour", "?");
    });
    const { id: taskId, contextId } = await wire.send("go");
    await wire.send("red", { taskId });

    const states = ["SUBMITTED", "WORKING", "INPUT_REQUIRED", "WORKING", "COMPLETED"];
    expect(logs).toMatchObject(
      states.map((each) => ({ taskId, contextId, agent: "test", state: `TASK_STATE_${each}` })),
    );
  });

  test("shows an artifact by size and hash, and nothing that was said", async () => {
    const { wire, logs } = await startServer(writer("privé ", "words"));
    const { id: taskId } = await wire.send("private input");

    const sha256 = createHash("sha256").update("privé words").digest("hex");
    expect(logs.filter((line) => line.msg === "artifact")).toMatchObject([
      { taskId, agent: "test", artifact: "out", bytes: 12, sha256 },
    ]);
    expect(JSON.stringify(logs)).not.toContain("priv");
  });
});
