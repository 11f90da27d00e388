/** A SQLite store's locks, which the system drops for any process that reads its files. */

import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync, statSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { openSqlite } from "../../src/store/sqlite/adapter.ts";
import { spawnServer } from "../support/process.ts";
import { tempDir } from "../support/temp.ts";
import { CAN_FIND_KEEPER, keeperOf } from "./keeper.ts";

/** As the sqlite3 shell would. */
const PEEK = `require("better-sqlite3")(process.argv[1]).exec("SELECT 1 FROM tasks").close()`;
const OPEN = `import { openSqlite } from "./dist/store/sqlite/adapter.js";
  await openSqlite(process.argv[1], Date.now)`;

const onLinux = test.runIf(CAN_FIND_KEEPER);

async function serve(path = join(tempDir(), "tasks.db")) {
  const server = await spawnServer(["test/faults/careless-agent.mjs", `--store=sqlite:${path}`]);
  const complete = async (parts) => {
    const task = await server.wire.send(parts);
    expect(task.status.state).toBe("TASK_STATE_COMPLETED");
    return task;
  };
  const readFiles = () => complete([{ data: { folder: dirname(path) } }]);
  const keeper = () => keeperOf(server.child.pid);
  return { ...server, path, complete, readFiles, keeper };
}

async function expectToBeInUse(path) {
  const opening = openSqlite(path, Date.now);
  onTestFinished(async () => (await opening.catch(() => {}))?.close());
  await expect(opening).rejects.toMatchObject({ code: "STORE_IN_USE" });
}

/** A zombie has ended too: in a container, nothing may ever collect it. */
function hasEnded(pid) {
  try {
    return /^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch {
    return true;
  }
}

test("once an agent has read the store's files, other programs still leave them alone", async () => {
  const first = await serve();
  await first.readFiles();
  await expectToBeInUse(first.path);

  // A program that believed itself alone would cut this file short, under the server's map of it.
  const index = `${first.path}-shm`;
  truncateSync(index, 2 ** 20);
  execFileSync(process.execPath, ["-e", PEEK, first.path]);
  expect(statSync(index).size).toBe(2 ** 20);

  const { id } = await first.complete("go");
  await first.kill();
  const { wire } = await serve(first.path);
  expect((await wire.get(id)).status.state).toBe("TASK_STATE_COMPLETED");
});

onLinux("a keeper that is killed is replaced, and none outlives its server", async () => {
  const server = await serve();
  const first = server.keeper();
  expect(first).toBeGreaterThan(0);
  process.kill(first, "SIGKILL");
  await expect.poll(() => existsSync(`/proc/${first}`)).toBe(false);

  await server.readFiles();
  await expectToBeInUse(server.path);
  const second = server.keeper();
  expect(hasEnded(second)).toBe(false);
  await server.kill();
  await expect.poll(() => hasEnded(second)).toBe(true);
});

onLinux("so is one that is killed as it starts", async () => {
  const server = await serve();
  // One that gets as far as holding the locks is replaced at once, and that gives another chance.
  for (let last; !server.output.stderr.includes("Cannot start"); await sleep(1)) {
    const next = server.keeper();
    if (next && next !== last) process.kill((last = next), "SIGKILL");
  }

  await expect.poll(server.keeper).toBeDefined();
  await server.readFiles();
  await expectToBeInUse(server.path);
});

test("a keeper keeps no program alive, and a store that cannot have one is still locked", async () => {
  const path = join(tempDir(), "tasks.db");
  const run = (script) =>
    spawnSync(process.execPath, ["--input-type=module", "-e", script, path], { encoding: "utf8" });
  expect(run(OPEN)).toMatchObject({ status: 0, stderr: "" });

  const { stdout, stderr } = run(`process.execPath = "/nowhere"; ${OPEN};
    await openSqlite(process.argv[1], Date.now).catch(({ code }) => console.log(code))`);
  expect(stderr).toContain("Cannot start the process that keeps the locks");
  expect(stdout).toBe("STORE_IN_USE\n");
});
