import { randomUUID } from "node:crypto";
import { connect } from "longhaul/client";
import { describe, expect, test } from "vitest";
import { startCuttingProxy } from "../support/cutting-proxy.ts";
import { forever, gate } from "../support/gate.ts";
import { failure, QUICK, readAll } from "../support/reader.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";

describe.each(["JSONRPC", "HTTP+JSON"])("against the official SDK on %s", (binding) => {
  async function start(run, capabilities, options) {
    const proxy = await startCuttingProxy((await startSdkAgent(run, capabilities)).url);
    return { proxy, agent: await connect(proxy.url, { ...QUICK, binding, ...options }) };
  }

  test("A1: text added while the link was down arrives once", async () => {
    const [down, up] = [gate(), gate()];
    const { agent, proxy } = await start(async (turn) => {
      turn.chunk("a", { append: false });
      await down.pass();
      turn.chunk("b");
      await up.pass();
      turn.chunk("c");
      turn.status("COMPLETED");
    });

    const seen = await readAll(await agent.send("go"), ({ text, state }) => {
      if (text === "a") proxy.cut();
      if (state === "reconnecting") down.open();
      if (text === "b") up.open();
    });
    expect(seen).toMatchObject({ pieces: ["a", "b", "c"], replacements: 0 });
  });

  test.each([true, false])(
    "G4: questions are each shown once (streaming: %s)",
    async (streaming) => {
      const thinking = gate();
      const { agent } = await start(
        async (turn) => {
          // Until the gate opens, the task goes on showing the question that has been answered.
          if (turn.text === "one") await thinking.pass();
          turn.chunk(turn.text, { append: turn.isFollowUp });
          if (turn.text === "two") turn.status("COMPLETED");
          else turn.status("INPUT_REQUIRED", "More?");
        },
        { streaming },
      );

      const handle = await agent.send("go");
      expect((await handle.result()).question.text).toBe("More?");
      await handle.reply("one");
      expect((await failure(handle.result({ timeout: 50 }))).code).toBe("TIMEOUT");
      thinking.open();
      expect(await handle.result()).toMatchObject({ text: "goone", question: { text: "More?" } });
      await handle.reply("two");
      expect((await handle.result()).text).toBe("goonetwo");
      expect(await readAll(handle)).toMatchObject({
        said: ["More?", "More?"],
        texts: { out: "goonetwo" },
      });
    },
  );

  test("D4: a second cancel gives the task unchanged", async () => {
    const { agent } = await start(forever);
    const handle = await agent.send("go");
    expect((await handle.cancel()).status.state).toBe("TASK_STATE_CANCELED");
    expect((await handle.cancel()).status.state).toBe("TASK_STATE_CANCELED");
  });

  test("H4: a lost send is found by its context, and is otherwise of unknown outcome", async () => {
    let runs = 0;
    const lossy = async (url, init) => {
      const response = await fetch(url, init);
      if (!init.body?.includes("ROLE_USER")) return response;
      await response.text();
      throw new TypeError("fetch failed");
    };
    const run = async (turn) => turn.status("COMPLETED", `run ${++runs}`);
    const { agent } = await start(run, undefined, { fetch: lossy });

    const handle = await agent.send("go", { contextId: randomUUID() });
    expect((await handle.result()).text).toBe("run 1");
    const messageId = randomUUID();
    expect(await failure(agent.send("go", { messageId }))).toMatchObject({
      code: "OUTCOME_UNKNOWN",
      messageId,
    });
    expect(runs).toBe(2);
  });

  test("push configs are made inline and apart, read, listed and deleted", async () => {
    const receiver = await startSdkAgent(forever);
    const { agent } = await start(forever, { streaming: true, pushNotifications: true });
    const url = `${receiver.url}/rpc`;
    const handle = await agent.send("go", { pushConfig: { id: "inline", url }, stream: false });
    const taskId = handle.id;

    const { id } = await agent.createPushConfig({ taskId, url, token: "token" });
    expect(await agent.getPushConfig({ taskId, id })).toMatchObject({ url, token: "token" });
    const ids = async () =>
      (await agent.listPushConfigs({ taskId })).configs.map((each) => each.id);
    expect(await ids()).toEqual(["inline", id]);
    await agent.deletePushConfig({ taskId, id });
    expect(await ids()).toEqual(["inline"]);
  });

  test("its refusals have the same codes on either binding", async () => {
    const { agent } = await start(async (turn) => turn.status("COMPLETED"));
    const handle = await agent.send("go");
    await handle.result();

    const codes = await Promise.all(
      [
        agent.getTask("unknown"),
        agent.cancel(handle.id),
        agent.listPushConfigs({ taskId: handle.id }),
        agent.getExtendedCard(),
        handle.reply("more"),
      ].map(async (call) => (await failure(call)).code),
    );
    expect(codes).toEqual([
      "TASK_NOT_FOUND",
      "TASK_NOT_CANCELABLE",
      "PUSH_NOTIFICATION_NOT_SUPPORTED",
      "UNSUPPORTED_OPERATION",
      "UNSUPPORTED_OPERATION",
    ]);
    expect(agent.abilities.streams).toBe(true);
  });
});
