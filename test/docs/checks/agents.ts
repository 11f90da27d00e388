/** Agents, and pieces of their `run`: each is served and sent a message. */

import { writeFileSync } from "node:fs";
import { expect, vi } from "vitest";
import { startServer } from "../../support/server.ts";
import { artifactText, statusText } from "../../support/wire.ts";

export const AGENTS = {
  async "README.md#your-first-agent"(run) {
    const { wire } = await startServer((await run()).default);
    const asked = await wire.send("one two");

    expect(statusText(asked)).toBe("Write about 2 words?");
    const task = await wire.send("yes", { taskId: asked.id });
    expect(artifactText(task, "report.md")).toBe("- one\n- two\n");
  },

  async "docs/agents.md#writing-an-agent"(run) {
    const order = { id: "17", total: "€9" };
    const given = {
      findOrder: async (id) => (id === order.id ? order : undefined),
      refund: vi.fn(async () => "Refunded"),
    };
    const { wire } = await startServer((await run({ given })).default);
    const asked = await wire.send("17");

    expect(statusText(asked)).toBe("Refund €9?");
    expect(artifactText(await wire.send("yes", { taskId: asked.id }))).toBe("Refunded");
    expect(given.refund.mock.calls).toEqual([[order, { idempotencyKey: expect.any(String) }]]);
    expect(statusText(await wire.send("18"))).toBe("There is no such order");
  },

  async "docs/agents.md#streaming-an-artifact"(run) {
    const { wire } = await startServer(await run({ given: { generate: () => ["one ", "two"] } }));

    expect(artifactText(await wire.send("go"), "report.md")).toBe("one two");
  },

  async "docs/agents.md#credentials"(run) {
    const syncCrm = vi.fn();
    const { wire } = await startServer(await run({ given: { syncCrm } }));
    const { id } = await wire.send("go");
    await wire.supply(id, "crm", "a token");
    await wire.until(id, "COMPLETED");

    expect(syncCrm.mock.calls).toEqual([["a token"]]);
  },

  async "docs/storage.md#large-files"(run) {
    const video = Buffer.alloc(300_000, "frame");
    writeFileSync("talk.mp4", video);
    const { wire } = await startServer(await run({ replace: { "/data/": "" } }));
    const [part] = (await wire.send("go")).artifacts[0].parts;

    expect(part).toMatchObject({ filename: "talk.mp4", mediaType: "video/mp4" });
    expect(video.equals(Buffer.from(await (await fetch(part.url)).arrayBuffer()))).toBe(true);
  },

  async "docs/moving-over.md#moving-over-from-the-official-sdk"(run) {
    const { wire } = await startServer((await run()).default);

    expect(wire.url).toMatch(/\/agents\/movie-agent$/);
    expect(artifactText(await wire.send("A film?"), "film")).toBe("Metropolis");
  },

  async "docs/delegation.md#delegation"(run) {
    const backup = await startServer(() => [{ text: "Found" }, { raw: btoa("A contract") }]);
    const replace = { "https://backup.example.com/agents/search": backup.wire.url };
    const { wire } = await startServer([
      await run({ replace }),
      { name: "search", run: (task) => task.reject("Closed") },
      { name: "writer", run: ({ input }) => `${input.text}, in short` },
      { name: "lawyer", run: async ({ input }) => `${await input.files[0].readText()} is a risk` },
    ]);

    expect((await wire.send("Look")).artifacts[0].parts[0].data).toEqual({
      summary: "Found, in short",
      risks: "A contract is a risk",
    });
  },

  async "docs/delegation.md#people"(run) {
    const notify = vi.fn();
    const agent = await run({ replace: { '"1h"': '"10ms"' } });
    const { wire } = await startServer(agent, { queues: { managers: { notify } } });
    const { id } = await wire.send("go");

    await expect.poll(() => notify.mock.lastCall).toMatchObject([{ taskId: id }]);
  },
};
