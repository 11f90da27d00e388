import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MiB } from "../support/bytes.ts";
import { spawnServer } from "../support/process.ts";
import { freshSqlite } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";

const SIZE = 600 * MiB;

const AGENT = `
  async function* source() {
    const block = Buffer.alloc(65536, "longhaul");
    for (let at = 0; at < ${SIZE}; at += block.length) yield block;
  }
  export default {
    name: "huge",
    description: "Publishes one huge file",
    reply: ({ text }) => (text === "peak" ? process.resourceUsage().maxRSS * 1024 : undefined),
    run: (task) => task.step("write", (step) => step.artifact("huge").append(source())),
  };`;

test("a file far larger than the server's memory use is stored and served whole", {
  timeout: 180_000,
}, async () => {
  const file = join(tempDir(), "agent.mjs");
  writeFileSync(file, AGENT);
  const { wire } = await spawnServer([file, "--store", freshSqlite()]);
  const [{ url, metadata }] = (await wire.send("go")).artifacts[0].parts;

  const hash = createHash("sha256");
  for await (const chunk of (await fetch(url)).body) hash.update(chunk);
  expect(metadata["urn:longhaul:file"]).toEqual({ size: SIZE, sha256: hash.digest("hex") });
  expect((await wire.send("peak")).parts[0].data).toBeLessThan(SIZE / 2);
});
