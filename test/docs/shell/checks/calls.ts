/** Commands that call a server, which runs in this process. */

import { readFileSync } from "node:fs";
import { expect, vi } from "vitest";
import digest from "../../../../examples/digest/agent.ts";
import examples from "../../../../examples/longhaul.config.ts";
import { startServer } from "../../../support/server.ts";
import { artifactText, statusText } from "../../../support/wire.ts";
import { portOf } from "../terminal.ts";

const echoes = ({ input }) => `You said ${input.text}`;

export const CALLS = {
  async "docs/cli.md#the-command-line"(terminal, sample) {
    const { server } = await startServer(digest);
    const printed = await terminal.run(sample, portOf(server));

    expect(printed).toContain(digest.description);
    // The first send and the subscription each show the question, and the answer ends the task.
    expect(printed).toMatch(/(Which topic.*){2}State: COMPLETED/s);
    expect(readFileSync(terminal.path("out/digest.md"), "utf8")).toContain("# Digest: yeast");
  },

  async "examples/README.md#research"(terminal, sample) {
    const { server } = await startServer(examples.agents);
    const lines = sample.trim().split("\n");
    const [ask, approve] = lines.splice(-2);
    const send = async (line, more) => {
      const printed = await terminal.run([...lines, line].join("\n"), {
        ...portOf(server),
        ...more,
      });
      return JSON.parse(printed).task;
    };

    const asked = await send(ask);
    expect(statusText(asked)).toMatch(/\.md, line \d+\]/);
    expect(artifactText(await send(approve, { TASK_ID: asked.id }), "report.md")).toMatch(/step/i);
  },

  async "docs/a2a-0.3.md#a2a-03"(terminal, sample) {
    const { server } = await startServer(echoes);

    expect(JSON.parse(await terminal.run(sample, portOf(server))).result).toMatchObject({
      status: { state: "completed" },
      artifacts: [{ parts: [{ kind: "text", text: "You said hello" }] }],
    });
  },

  async "docs/protocol.md#endpoints"(terminal, sample) {
    const { server } = await startServer(echoes);

    expect(await terminal.run(sample, portOf(server))).toMatch(
      /^data: .*You said hello.*^data: .*TASK_STATE_COMPLETED/ms,
    );
  },

  async "docs/protocol.md#credentials"(terminal, sample) {
    const use = vi.fn();
    const { server, wire } = await startServer(async (task) => {
      const { credential } = await task.authorize("crm", "Sign in");
      await task.step("use", () => use(credential.reveal()));
    });
    const { id } = await wire.send("go");
    const replace = { ...portOf(server), ID: id, NAME: "crm", "…": "a token" };

    expect(JSON.parse(await terminal.run(sample, replace))).toMatchObject({ id });
    await wire.until(id, "COMPLETED");
    expect(use).toHaveBeenCalledWith("a token");
  },

  async "docs/operating.md#from-the-command-line"(terminal, sample) {
    const fetchPrices = vi.fn().mockReturnValueOnce("stale").mockReturnValue("fresh");
    const { server, wire } = await startServer(async (task) => {
      if (task.input.text === "wait") await task.ask("approve", "Go on?");
      const prices = await task.step("fetch-prices", fetchPrices);
      return prices === "stale" ? task.fail("The prices are stale") : prices;
    });
    const [live, failed] = [await wire.send("wait"), await wire.send("go")];
    const printed = await terminal.run(sample, {
      ...portOf(server),
      "…": server.operatorToken,
      FAILED_TASK_ID: failed.id,
      TASK_ID: live.id,
    });

    expect(printed).toMatch(new RegExp(`INPUT_REQUIRED.*${live.id}`));
    const [, retry] = /^Task ID: (\S+)\nRetry of/m.exec(printed);
    expect(artifactText(await wire.until(retry, "COMPLETED"))).toBe("fresh");
    expect(statusText(await wire.until(live.id, "CANCELED"))).toContain("Wrong input");
  },

  async "docs/operating.md#the-api"(terminal, sample) {
    const run = (task) => (task.input.text === "fail" ? task.fail("As asked") : "Done");
    const { server, wire } = await startServer({ name: "digest", run });
    const [{ id }] = [await wire.send("fail"), await wire.send("go")];
    terminal.env.LONGHAUL_OPERATOR_TOKEN = server.operatorToken;

    expect(JSON.parse(await terminal.run(sample, portOf(server))).tasks).toMatchObject([{ id }]);
  },
};
