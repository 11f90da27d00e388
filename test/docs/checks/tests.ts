/** Samples of the test kit. */

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { testAgent as agentOf } from "../../support/server.ts";
import { ROOT } from "../pages.ts";

export const TESTS = {
  async "docs/testing.md#testing-agents"(_run, write) {
    const { stdout } = await promisify(execFile)(join(ROOT, "node_modules/.bin/jiti"), [write()]);

    expect(stdout).toMatch(/pass 2\n.*fail 0\n/);
  },

  async "docs/testing.md#stand-ins"(run) {
    const flights = "https://flights.example.com";
    const policy = { connectTries: 1, retries: 0, escalate: false };
    const planner = agentOf((task) =>
      task.delegate("ask", { to: task.input.text, message: "go", policy }).then(
        ({ text }) => text,
        ({ verdict }) => verdict,
      ),
    );
    const given = { planner, budgetAgent: agentOf(() => "€900") };
    const { agent } = await run({ given, neverCalled: [flights], keep: ["agent"] });
    onTestFinished(() => agent.close());

    const texts = [];
    for (const to of ["weather", `${flights}/a2a`, "hotels", "trains", "budget"]) {
      texts.push((await agent.send(to)).text);
    }
    expect(texts).toEqual(["Sunny", "unreachable", "rejected", "failed", "€900"]);
    expect((await (await agent.send("visa")).answer("Irish")).text).toBe("Irish");
  },

  async "docs/testing.md#crash-tests"(run) {
    const [charges, mailer] = [new Set(), { sent: [] }];
    const shop = agentOf(async (task) => {
      await task.ask("confirm", "Buy it?");
      await task.step("charge", (step) => void charges.add(step.key));
      await task.step("mail", () => void mailer.sent.push("A receipt"));
    });
    await run({ given: { shop, charges, mailer } });

    // Each run sends one, and a run with no crash is only the first of many.
    expect(mailer.sent.length).toBeGreaterThan(8);
  },
};
