/** Three of our processes in a chain above an agent on the official SDK, killed at each stage. */

import { createServer, request as forward } from "node:http";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import { freePort } from "../support/ports.ts";
import { spawnServer } from "../support/process.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { freshSqlite } from "../support/stores.ts";
import { artifactText, stateOf, statusText, Wire } from "../support/wire.ts";

const AGENT = fileURLToPath(new URL("relay-agent.mjs", import.meta.url));

/** Each names a point that the chain can be held at. A link is named for the agent that it leads to. */
const STAGES = [
  ...["middle", "bottom", "sdk"].flatMap((link) => [
    `task leaving for ${link}`,
    `task accepted by ${link}`,
  ]),
  "mid-stream",
  "question open",
  ...["bottom", "sdk"].flatMap((link) => [
    `answer leaving for ${link}`,
    `answer accepted by ${link}`,
  ]),
  "finishing",
];

/** Carries one link, and passes `stage` before it hands on a send, and before it hands back the reply. */
function link(name, target, stage) {
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => "");
    const kind = /"method":"Send/.test(body) && (/"taskId"/.test(body) ? "answer" : "task");
    if (kind) await stage(`${kind} leaving for ${name}`);
    if (response.destroyed) return;

    const { method, headers, url } = request;
    forward(target + url, { method, headers, agent: false }, async (reply) => {
      reply.on("error", () => response.destroy());
      if (kind) await stage(`${kind} accepted by ${name}`);
      pipeline(reply, response.writeHead(reply.statusCode, reply.headers)).catch(() =>
        reply.destroy(),
      );
    })
      .on("error", () => response.destroy())
      .end(body);
  });
  return listen(server);
}

async function relay(next) {
  const args = [AGENT, "--store", freshSqlite(), "--port", `${await freePort()}`];
  const start = () => spawnServer(args, { env: { NEXT: next } });
  let running = await start();
  return {
    url: running.url,
    wire: running.wire,
    async crash() {
      await running.kill();
      running = await start();
    },
  };
}

test.each(["top", "middle", "bottom"])(
  "with the %s process killed at each stage, work is done once",
  { timeout: 300_000 },
  async (victim) => {
    let trap;
    const stage = async (name) => name === trap?.name && trap.pass();

    const sdk = await startSdkAgent(async ({ text, isFollowUp, status, chunk }) => {
      status("WORKING");
      if (isFollowUp) {
        chunk(`+${text}`);
        await stage("finishing");
        return status("COMPLETED");
      }
      chunk("a", { append: false });
      await stage("mid-stream");
      chunk("b");
      status("INPUT_REQUIRED", "Go on?");
    });
    const bottom = await relay((await link("sdk", sdk.url, stage)).url);
    const middle = await relay((await link("bottom", bottom.url, stage)).url);
    const top = await relay((await link("middle", middle.url, stage)).url);
    const escalated = [];

    /** Answers what it is asked, through restarts of the server that it talks to. */
    async function caller(id) {
      for (;;) {
        let task;
        const hasStopped = async () =>
          stateOf({ task: (task = await top.wire.get(id)) }) !== "WORKING";
        await expect.poll(hasStopped).toBe(true);
        if (stateOf({ task }) !== "INPUT_REQUIRED") return task;

        const isInDoubt = statusText(task).includes("outcome unknown");
        if (isInDoubt) escalated.push(trap.name);
        else await stage("question open");
        await top.wire.start(isInDoubt ? "retry" : "yes", { taskId: id }).catch(() => {});
      }
    }

    for (const name of STAGES) {
      trap = { name, ...gate() };
      const finished = caller((await top.wire.start(name)).id);
      await trap.reached;
      await { top, middle, bottom }[victim].crash();
      trap.open();

      const task = await finished;
      expect([name, artifactText(task), task.metadata.usage]).toEqual([
        name,
        "(((ab+yes)))",
        { cost: 3, unreportedTasks: expect.any(Number) },
      ]);
    }

    // Only a send that never reached an agent which does not deduplicate is in doubt.
    expect(escalated).toEqual(victim === "bottom" ? ["task leaving for sdk"] : []);
    for (const wire of [top.wire, middle.wire, bottom.wire, new Wire(`${sdk.url}/rpc`)]) {
      const { tasks } = await wire.rpc("ListTasks", {});
      expect(tasks.map((task) => stateOf({ task }))).toEqual(STAGES.map(() => "COMPLETED"));
    }
  },
);
