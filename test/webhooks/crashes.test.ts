/** Real processes, killed while their receiver is down or in the middle of a post. */

import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createReceiver } from "longhaul/receiver";
import { expect, test } from "vitest";
import { AGENT, logOf } from "../cluster/cluster.ts";
import { range } from "../server/scene.ts";
import { forever } from "../support/gate.ts";
import {
  expectUnbroken,
  publishedKeys,
  startHook,
  startWithHook,
  verifyPost,
} from "../support/hook.ts";
import { listen } from "../support/listen.ts";
import { freePort } from "../support/ports.ts";
import { spawnServer } from "../support/process.ts";
import { freshPostgres, freshSqlite } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText, fold, generationOf, stateOf } from "../support/wire.ts";

function deployment(store, lease) {
  const stage = tempDir();
  const config = join(stage, "longhaul.config.mjs");
  writeFileSync(
    config,
    "export default { webhooks: { timeout: '1h', retry: { delay: 50, maxDelay: 200 } } }",
  );
  const allow = ["--allow-webhook", "127.0.0.1", "--allow-webhook", "unused.invalid"];
  const args = [AGENT, "--store", store, "--lease", lease, "--config", config, ...allow];
  return {
    node: (name) => spawnServer(args, { env: { NODE_NAME: name, STAGE: stage } }),
    open: (...gates) => gates.map((gate) => writeFileSync(join(stage, gate), "")),
  };
}

test.each([
  ["SQLite", freshSqlite, 1],
  ["three PostgreSQL nodes", freshPostgres, 3],
])(
  "on %s, with the receiver down and the server killed, every event arrives in order and verifies",
  async (_, fresh, size) => {
    const { node, open } = deployment(fresh(), "2s");
    const [first, ...others] = await Promise.all(range(1, size).map((n) => node(`n${n}`)));
    const port = await freePort();
    const config = { url: `http://127.0.0.1:${port}/hook`, token: "t0ken" };
    const keys = await publishedKeys(first.url);

    const tasks = await Promise.all(
      ["relay", "quick"].flatMap((script) =>
        range(1, 5).map(() => startWithHook(first.wire, config, script)),
      ),
    );
    await expect
      .poll(async () => artifactText(await first.wire.get(tasks[0].id), "out"))
      .toBe("one ");
    await first.kill();
    const survivor = others[0] ?? (await node("again"));
    open("middle", "end");
    for (const { id } of tasks) await survivor.wire.until(id, "COMPLETED");

    const seen = [];
    const onEvent = (notification) => seen.push(notification);
    const receiver = createReceiver({ ...config, agent: survivor.url, onEvent });
    const signed = [];
    const watching = (request, response) =>
      signed.push(request) && receiver.node(request, response);
    await listen(createServer(watching), port);
    await expect
      .poll(() => seen.filter(({ event }) => stateOf(event) === "COMPLETED"))
      .toHaveLength(10);

    // With the keys that the dead server published.
    const claims = await Promise.all(
      signed.map(async (post) => (await verifyPost(post, keys)).payload),
    );
    for (const { id } of tasks) {
      const events = seen.filter(({ taskId }) => taskId === id).map(({ event }) => event);
      const log = await logOf(survivor, id);
      expectUnbroken(events);
      expect(events.filter(stateOf)).toEqual(log.filter(stateOf));
      expect(fold(events).artifacts).toEqual(fold(log).artifacts);
      // They came in that order, and were not put in it by the receiver.
      const posted = claims
        .filter(({ taskId }) => taskId === id)
        .map(({ generation }) => generation);
      expect([...new Set(posted)]).toEqual(events.map(generationOf));
    }
  },
);

test.each([
  ["SQLite, whatever its lease", freshSqlite, "10m"],
  ["PostgreSQL", freshPostgres, "1s"],
])("on %s, a post that a kill cut short is made again, the same", async (_, fresh, lease) => {
  const { node } = deployment(fresh(), lease);
  const hook = await startHook(({ event }) => (event.artifactUpdate ? forever() : 200));
  const first = await node("x");
  await startWithHook(first.wire, hook, "quick");
  await hook.asked(3);
  await first.kill();

  hook.answer = () => 200;
  await node("y");
  expectUnbroken(await hook.until("COMPLETED"));
  expect(hook.posts[2].body).toBe(hook.requests[2].body);
});

test("nodes that commit and deliver at once post every event once, in order", async () => {
  const { node } = deployment(freshPostgres(), "10m");
  const nodes = await Promise.all(["x", "y"].map(node));
  const hook = await startHook();

  const ids = await Promise.all(
    range(1, 40).map(async (n) => {
      const [one, other] = n % 2 ? nodes : nodes.toReversed();
      const configuration = { taskPushNotificationConfig: { url: hook.url } };
      const { id: taskId } = await one.wire.send("turns", {}, configuration);
      await other.wire.send("more", { taskId });
      await one.wire.send("more", { taskId });
      return taskId;
    }),
  );
  await expect
    .poll(() => hook.events().filter((event) => stateOf(event) === "COMPLETED"))
    .toHaveLength(40);
  for (const id of ids) {
    expect(hook.events().filter((event) => fold([event]).id === id)).toEqual(
      await logOf(nodes[0], id),
    );
  }
});
