import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { runCli, spawnServer } from "../support/process.ts";
import { artifactText, statusText } from "../support/wire.ts";
import { asks, operated } from "./scene.ts";

const AGENT = fileURLToPath(new URL("../delegation/relay-agent.mjs", import.meta.url));

test("an operator draws a tree, retries and cancels from the command line", async () => {
  let isBroken = true;
  const top = async (task) => {
    if (task.input.text === "ask") return asks(task);
    await task.delegate("price", { to: "leaf", message: "go" });
    return task.step("send", () => (isBroken ? Promise.reject(new Error("Down")) : "sent"));
  };
  const leaf = (task) => task.step("think", (step) => step.usage({ cost: 0.1 + 0.2 }));
  const { server, wire } = await operated([top, { name: "leaf", run: leaf }]);
  const cli = (args, token = server.loginUrl) =>
    runCli(["task", ...args, "-a", wire.url], { env: { LONGHAUL_OPERATOR_TOKEN: token } });
  const [failed, waiting] = [await wire.send("go"), await wire.send("ask")];
  isBroken = false;

  const [tree, retry, cancel, refused] = await Promise.all([
    cli(["tree", failed.id, "--debug"]),
    cli(["retry", failed.id, "-o", "json"], server.operatorToken),
    cli(["cancel", waiting.id, "--as-operator", "--operator-name", "夜勤", "--reason", "Stale"]),
    cli(["tree", failed.id], "not-the-token"),
  ]);

  expect(tree.stdout).toMatch(
    /^test {2}FAILED .* cost 0.3 .*\n└─ price → leaf {2}COMPLETED .* cost 0.3 /,
  );
  expect(tree.stderr).not.toContain(server.operatorToken);
  expect(artifactText(await wire.until(JSON.parse(retry.stdout).taskId, "COMPLETED"))).toBe("sent");
  expect(cancel.stdout).toContain("CANCELED");
  expect(statusText(await wire.get(waiting.id))).toBe("Cancelled by 夜勤: Stale");
  expect(refused).toMatchObject({
    code: 4,
    stderr: expect.stringContaining("LONGHAUL_OPERATOR_TOKEN"),
  });
});

test("the banner has a login link, but not where a deployment's output is being captured", async () => {
  const [local, deployed] = await Promise.all(
    [[], ["--public-url", "https://agents.example.com"]].map((more) =>
      spawnServer([AGENT, "--store", "memory", ...more]),
    ),
  );
  await expect.poll(() => local.output.stdout).toContain("#token=");
  const [, token] = /dashboard\/#token=(\S+)/.exec(local.output.stdout);
  const response = await fetch(`${local.url}/dashboard/api/session`, {
    headers: { authorization: `Bearer ${token}` },
  });
  expect(response.status).toBe(200);
  expect(local.output.stderr).not.toContain(token);

  await expect
    .poll(() => deployed.output.stdout)
    .toContain("https://agents.example.com/dashboard/");
  expect(deployed.output.stdout).not.toContain("#token=");
});
