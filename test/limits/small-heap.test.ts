/** The default limits of a request, tried on a process whose heap could not hold what they refuse. */

import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { range } from "../server/scene.ts";
import { spawnServer } from "../support/process.ts";
import { freshSqlite } from "../support/stores.ts";
import { userMessage } from "../support/wire.ts";

const AGENT = fileURLToPath(new URL("files-agent.mjs", import.meta.url));
const MiB = 1024 * 1024;

const list = (count, item) => `[${item}${`,${item}`.repeat(count - 1)}]`;
const data = (json) => `[{"data":${json}}]`;

/** The limit, a size just under it, one far over, and the JSON of parts of a size. */
const LIMITS = [
  ["limits.requestBytes", 31 * MiB, 300 * MiB, (bytes) => `[{"text":"${"x".repeat(bytes)}"}]`],
  ["depth limit", 96, 10_000_000, (depth) => data("[".repeat(depth) + "]".repeat(depth))],
  ["limits.jsonValues", 999_000, 10_000_000, (count) => data(list(count, "{}"))],
  [
    "limits.jsonKeys",
    119_000,
    900_000,
    (count) => data(`{${range(1, count).map((n) => `"k${n}":0`)}}`),
  ],
  ["limit of 1000 parts", 1000, 450_000, (count) => list(count, '{"text":"x"}')],
];

test("with a heap of 256 MiB, each limit takes what is just under it and refuses far more", async () => {
  const { wire } = await spawnServer([AGENT, "--store", freshSqlite()], {
    env: { NODE_OPTIONS: "--max-old-space-size=256" },
  });
  const send = async (parts) => {
    const request = { message: userMessage(["PARTS"]), configuration: { historyLength: 0 } };
    const body = JSON.stringify(request).replace('["PARTS"]', parts);
    return (await wire.http("POST", "/message:send", body)).text();
  };

  for (const [limit, under, over, partsOf] of LIMITS) {
    expect(await send(partsOf(over))).toContain(limit);
    expect(await send(partsOf(under)), limit).toContain("TASK_STATE_INPUT_REQUIRED");
  }
  expect((await wire.list({ historyLength: 0 })).totalSize).toBe(LIMITS.length);
});
