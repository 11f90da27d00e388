import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listen } from "../support/listen.ts";
import { spawnServer } from "../support/process.ts";
import { tempDir } from "../support/temp.ts";

test("inspect runs beside a project's server, and takes none of its addresses or agents", async () => {
  const cwd = tempDir();
  const grpcPort = Number(new URL((await listen(createServer())).url).port);
  const config = { grpcPort, publicUrl: "https://agents.example.com" };
  writeFileSync(join(cwd, "longhaul.config.json"), JSON.stringify(config));
  writeFileSync(join(cwd, "agent.ts"), 'throw new Error("not to be loaded");');

  const env = { LONGHAUL_HOST: "127.0.0.2", LONGHAUL_AGENTS: "agent.ts" };
  const { url, output } = await spawnServer([], { command: "inspect", cwd, env });
  expect(new URL(url).hostname).toBe("127.0.0.1");
  expect(output.stdout).toContain(`Dashboard: ${url}/dashboard/inspector#token=`);
});
