import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { ProtocolError } from "../../src/protocol/errors.ts";
import { download, MiB, sha256 } from "../support/bytes.ts";
import { forever, gate } from "../support/gate.ts";
import { countRows, movableClock, startServer } from "../support/server.ts";
import { artifactText, fold, stateOf, userMessage } from "../support/wire.ts";

const BIG = randomBytes(2.5 * MiB);
const FILE = {
  raw: BIG.toString("base64"),
  filename: "résumé.bin",
  mediaType: "application/x-test",
};

async function expectLinkToBig(part) {
  expect(part.raw).toBeUndefined();
  expect(part.metadata["urn:longhaul:file"]).toEqual({ size: BIG.length, sha256: sha256(BIG) });
  expect(sha256(await download(part.url))).toBe(sha256(BIG));
}

describe("a large file", () => {
  test("from a caller is kept out of the log, read on replay, and stored once", async () => {
    const running = await startServer(async (task) => {
      const answer = await task.ask("more", "Another?");
      await task.artifact("copy", task.input.files[0]);
      return [
        sha256(await task.input.files[0].readBytes()),
        sha256(await answer.files[0].readBytes()),
      ].join();
    });
    const { id } = await running.wire.send([FILE, { raw: "aGk=" }]);
    const again = await running.restart();
    const task = await again.wire.send([FILE], { taskId: id });

    expect(artifactText(task)).toBe(`${sha256(BIG)},${sha256(BIG)}`);
    expect(task.history[0].parts[1]).toEqual({ raw: "aGk=" });
    for (const part of [
      task.history[0].parts[0],
      task.history[2].parts[0],
      task.artifacts[0].parts[0],
    ]) {
      await expectLinkToBig(part);
    }
    const rows = await again.adapter.db.selectFrom("events").select("size").execute();
    expect(Math.max(...rows.map(({ size }) => size))).toBeLessThan(5000);
    expect(await countRows(again, "blobs")).toBe(1);
  });

  test.each([
    ["a result", { run: () => BIG }, (task) => task.artifacts[0].parts[0]],
    [
      "an artifact",
      { run: (task) => task.artifact("a", FILE) },
      (task) => task.artifacts[0].parts[0],
    ],
    ["a prompt", { run: (task) => task.ask("q", [FILE]) }, (task) => task.status.message.parts[0]],
    ["a reply", { run() {}, reply: () => FILE }, (message) => message.parts[0]],
  ])("as %s is sent as a link", async (_, agent, partOf) => {
    const { wire } = await startServer(agent);
    await expectLinkToBig(partOf(await wire.send("go")));
  });

  test("can be streamed by a step, keeps its place among chunks, and is there once it is named", async () => {
    async function* source() {
      const reused = Buffer.alloc(70_001);
      for (let at = 0; at < BIG.length; at += reused.length)
        yield reused.subarray(0, BIG.copy(reused, 0, at));
    }
    const { wire } = await startServer((task) =>
      task.step("write", (step) => {
        const out = step.artifact("out");
        for (const chunk of ["before", source(), "after"]) out.append(chunk);
      }),
    );
    const stream = await wire.sendStream();
    const named = await stream.until((event) => event.artifactUpdate?.artifact.parts[0].url);
    await expectLinkToBig(named.artifactUpdate.artifact.parts[0]);
    expect(fold(await stream.all()).artifacts[0].parts.map((part) => part.text)).toEqual([
      "before",
      undefined,
      "after",
    ]);
  });

  test("whose source breaks fails its step, is never named, and is swept away", async () => {
    async function* broken() {
      yield BIG;
      throw new Error("source broke");
    }
    const clock = movableClock();
    const running = await startServer(
      (task) =>
        task
          .step("write", (step) => void step.artifact("out").append(broken()))
          .catch((e) => e.message),
      { clock },
    );
    const task = await running.wire.send("go");
    expect(task.artifacts.map(({ parts }) => parts)).toEqual([[{ text: "source broke" }]]);
    expect(await countRows(running, "blobPieces")).toBe(2);

    clock.advance(25 * 3_600_000);
    const again = await running.restart();
    await expect.poll(() => countRows(again, "blobs")).toBe(0);
    expect(await countRows(again, "blobPieces")).toBe(0);
  });

  test("stops being read from its source when the task is cancelled", async () => {
    const [begun, closed] = [gate(), gate()];
    async function* endless() {
      try {
        for (begun.pass(); ; ) yield BIG;
      } finally {
        closed.pass();
      }
    }
    const { wire } = await startServer((task) =>
      task.step("s", (step) => step.artifact("a").append(endless())),
    );
    const { id } = await wire.start();
    await begun.reached;
    await wire.cancel(id);
    await closed.reached;
    expect((await wire.get(id)).artifacts).toBeUndefined();
  });

  test("is written through an outage of the store, with no error for the agent", async () => {
    let inserts = 0;
    const flaky = {
      transformQuery({ node }) {
        const isOfBlobs = node.into?.table.identifier.name.startsWith("blob");
        if (isOfBlobs && inserts++ % 2 === 0) throw new ProtocolError("UNAVAILABLE", "away");
        return node;
      },
      transformResult: async ({ result }) => result,
    };
    const { wire } = await startServer(
      (task) => task.step("s", (step) => step.artifact("a").append(BIG)),
      {
        tamper: (adapter) => ({ ...adapter, db: adapter.db.withPlugin(flaky) }),
      },
    );
    await expectLinkToBig((await wire.send("go")).artifacts[0].parts[0]);
    expect(inserts).toBe(8);
  });

  test("is stored once for a repeated send, and not at all for a refused one", async () => {
    const running = await startServer({ concurrency: 1, run: forever }, { limits: { backlog: 1 } });
    const params = { message: userMessage([FILE]), configuration: { returnImmediately: true } };
    await running.wire.rpc("SendMessage", params);
    await running.wire.rpc("SendMessage", params);
    await running.wire.start("fills the backlog").catch(() => {});
    await expect(running.wire.start([FILE])).rejects.toMatchObject({ status: 429 });
    await expect.poll(() => countRows(running, "blobs")).toBe(1);
  });
});

describe("a link", () => {
  async function linked(options) {
    const running = await startServer(
      async (task) => sha256(await task.input.files[0].readBytes()),
      options,
    );
    const task = await running.wire.send([{ ...FILE, mediaType: "text/html" }]);
    return { ...running, task, url: task.history[0].parts[0].url };
  }

  test("serves ranges, the hash, and nothing that a browser would run", async () => {
    const { url } = await linked();
    const { headers } = await fetch(url, { method: "HEAD" });
    expect(Object.fromEntries(headers)).toMatchObject({
      etag: `"${sha256(BIG)}"`,
      "content-length": `${BIG.length}`,
      "content-disposition": expect.stringMatching(/^attachment; filename/),
      "content-security-policy": expect.stringContaining("sandbox"),
    });

    for (const [range, start, end] of [
      ["0-0", 0, 1],
      [`${MiB - 2}-${2 * MiB + 2}`, MiB - 2, 2 * MiB + 3],
      [`${MiB}-`, MiB, BIG.length],
      ["-5", BIG.length - 5, BIG.length],
    ]) {
      const response = await fetch(url, { headers: { range: `bytes=${range}` } });
      expect([response.status, response.headers.get("content-range")]).toEqual([
        206,
        `bytes ${start}-${end - 1}/${BIG.length}`,
      ]);
      expect(sha256(Buffer.from(await response.arrayBuffer()))).toBe(
        sha256(BIG.subarray(start, end)),
      );
    }
    expect((await fetch(url, { headers: { range: `bytes=${BIG.length}-` } })).status).toBe(416);
    const stale = await download(url, { headers: { range: "bytes=0-0", "if-range": '"other"' } });
    expect(stale.length).toBe(BIG.length);
  });

  test("expires, cannot be altered, and is signed afresh each time the task is read", async () => {
    const clock = movableClock();
    const { wire, task, url } = await linked({ clock });
    expect((await fetch(url.replace("expires=", "expires=9"))).status).toBe(403);

    clock.advance(3_602_000);
    expect((await (await fetch(url)).json()).error.message).toContain("has expired");
    await expect(wire.send([{ url }])).rejects.toThrow("message.parts[0].url: has expired");
    await expectLinkToBig((await wire.get(task.id)).history[0].parts[0]);
  });

  test("sent back as a file gives the new task a copy of its own", async () => {
    const running = await linked();
    expect(artifactText(await running.wire.send([{ url: running.url }]))).toBe(sha256(BIG));
    expect(await countRows(running, "blobs")).toBe(2);
  });

  test("is never made for a reference that a caller has written", async () => {
    const { wire, url } = await linked();
    const forged = { url: `longhaul-file:${/files\/([^?]+)/.exec(url)[1]}.${"0".repeat(32)}` };
    const task = await wire.send([forged]);
    expect([stateOf({ task }), task.history[0].parts]).toEqual(["FAILED", [forged]]);
  });

  test("uses the public URL", async () => {
    const { url } = await linked({ publicUrl: "https://agents.example.com/base" });
    expect(url).toMatch(/^https:\/\/agents.example.com\/base\/files\//);
  });
});
