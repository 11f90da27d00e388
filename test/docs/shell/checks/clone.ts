/** Commands that are typed in a clone. */

import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { expect } from "vitest";
import { listen } from "../../../support/listen.ts";
import { mockModel } from "../../../support/mock-model.ts";
import { artifactText } from "../../../support/wire.ts";
import { portOf } from "../terminal.ts";

const CLONE_FOLDER = "../longhaul";

function startTools() {
  const tools = createServer(async (request, response) => {
    const server = new McpServer({ name: "clock", version: "1.0.0" });
    server.registerTool("time", {}, () => ({ content: [] }));
    const transport = new StreamableHTTPServerTransport({});
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  return listen(tools);
}

export const CLONE = {
  async "README.md#longhaul"(terminal, sample) {
    terminal.cd(CLONE_FOLDER);
    const { output } = await terminal.serve(sample);
    const [, toTry] = /^Try, .*\n +(.*)/m.exec(output.stdout);

    expect(await terminal.run(toTry)).toContain("to digest Longhaul's own manual");
  },

  async "README.md#your-first-agent"(terminal, setUp, sends) {
    const [send, answer] = sends.split("\n");
    terminal.cd(CLONE_FOLDER);
    const first = await terminal.serve(setUp);
    terminal.cd("../my-agent");
    const asked = await terminal.run(send, portOf(first));
    expect(asked).toContain("Write about 3 words?");

    await first.kill();
    const second = await terminal.serve(setUp.trim().split("\n").at(-1));
    const [, id] = /^Task ID: (\S+)/m.exec(asked);
    const report = await terminal.run(answer, { ...portOf(second), TASK_ID: id });
    expect(report).toMatch(/State: COMPLETED\n.*- one\n +- two\n +- three\n/s);
  },

  async "examples/README.md#assistant"(terminal, sample) {
    const model = await mockModel(() => ["Noon"]);
    terminal.cd(CLONE_FOLDER);
    const { url, wire } = await terminal.serve(sample, {
      "http://127.0.0.1:11434/v1": model.url,
      "http://127.0.0.1:3001": (await startTools()).url,
    });
    const task = await wire.at(`${url}/agents/assistant`).send("What time is it?");

    expect(artifactText(task, "reply 1")).toBe("Noon");
    expect(model.requests).toMatchObject([
      { model: "qwen3", tools: [{ function: { name: "time" } }] },
    ]);
  },

  async "docs/conformance.md#running-the-kits"(terminal, forNewKit, forOldKit) {
    terminal.cd(CLONE_FOLDER);
    const cardOf = async (sample, replace) => {
      const { url } = await terminal.serve(sample, replace);
      return (await fetch(`${url}/.well-known/agent-card.json`)).json();
    };

    const pure = await cardOf(forNewKit, { 9999: "0", 9998: "0" });
    expect(pure).not.toHaveProperty("url");
    expect(pure.supportedInterfaces.map((each) => each.protocolBinding)).toContain("GRPC");
    expect(await cardOf(forOldKit, { 9999: "0" })).toHaveProperty("url");
  },

  async "docs/failures.md#the-chaos-run"(terminal, sample) {
    terminal.cd(CLONE_FOLDER);
    const short = "--faults 1 --rest 1 --deployments 1 --store sqlite";

    expect(await terminal.run(sample, { "--faults 1000": short })).toMatch(
      /^seed +7\nsqlite +1 faults.*^violations +0 lost/ms,
    );
  },
};
