/** Commands that start a server, which is then called. */

import { rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { startHook, startWithHook } from "../../../support/hook.ts";
import { listen } from "../../../support/listen.ts";
import { startServer } from "../../../support/server.ts";
import { artifactText, statusText } from "../../../support/wire.ts";
import { portOf } from "../terminal.ts";

const named = (name) => startServer({ name, run: () => `From ${name}` });

export const SERVERS = {
  async "docs/serving.md#starting-a-project"(terminal, sample) {
    rmSync(terminal.path("agent.ts"));
    // As `npm install` leaves it.
    writeFileSync(terminal.path("package.json"), '{ "dependencies": { "longhaul": "*" } }');
    const { wire, output } = await terminal.serve(sample);

    expect(output.stdout).toMatch(/Wrote agent\.ts\n.*pass 3\n.*fail 0\n/s);
    expect(statusText(await wire.send("one two"))).toContain("Write about 2 words?");
  },

  async "docs/serving.md#from-the-command-line"(terminal, sample) {
    const { url, wire } = await terminal.serve(sample, { 8080: "0" });

    expect((await wire.send("ping")).parts).toEqual([{ text: "pong" }]);
    expect(statusText(await wire.at(`${url}/agents/support`).send("go"))).toBe("Open a ticket?");
  },

  async "docs/grpc.md#grpc"(terminal, sample) {
    const [serve, send] = sample.split("\n");
    const server = await terminal.serve(serve, { 4101: "0" });

    expect(await terminal.run(send, portOf(server))).toContain("Open a ticket?");
    expect(server.output.stdout).toContain("gRPC is at 127.0.0.1:");
  },

  async "docs/webhooks.md#webhooks"(terminal, sample) {
    const [search, hook] = [await named("search"), await startHook()];
    terminal.env.LONGHAUL_REMOTES = JSON.stringify({ search: search.server.url });
    const { wire } = await terminal.serve(sample);
    await startWithHook(wire, { url: hook.url.replace("127.0.0.1", "localhost") });

    await hook.until("INPUT_REQUIRED");
  },

  async "docs/tracing.md#tracing"(terminal, sample) {
    const posts = [];
    const collector = createServer(async (request, response) => {
      posts.push(`${request.url} ${await text(request).catch(() => "")}`);
      response.end();
    });
    terminal.env.OTEL_BSP_SCHEDULE_DELAY = "10";
    const { url } = await listen(collector);
    const { wire } = await terminal.serve(sample, { "http://localhost:4318": url });
    const { id } = await wire.send("go");

    await expect.poll(() => posts.join()).toMatch(new RegExp(`^/v1/traces .*research.*${id}`, "s"));
  },

  async "docs/gateway.md#the-gateway"(terminal, sample) {
    const { url, wire } = await terminal.serve(sample, {
      "https://agents.example.com/search": (await named("search")).wire.url,
      "http://localhost:9000": (await named("writer")).server.url,
    });

    for (const name of ["search", "writer"]) {
      expect(artifactText(await wire.at(`${url}/agents/${name}`).send("go"))).toBe(`From ${name}`);
    }
  },

  async "docs/dashboard.md#inspecting-any-agent"(terminal, sample) {
    const { server } = await named("search");
    // It takes no port from the environment.
    const replace = { "http://localhost:9999": `${server.url} --port 0` };
    const { wire, output } = await terminal.serve(sample, replace);
    const [, token] = /\/dashboard\/inspector#token=(\S+)/.exec(output.stdout);
    const operator = wire.with({ authorization: `Bearer ${token}` });

    expect(output.stdout).toContain(".longhaul/inspector.db");
    await expect
      .poll(async () => (await operator.http("GET", "/dashboard/api/connections")).text())
      .toContain('"name":"search"');
  },
};
