/** Commands that copy a store, or serve one on PostgreSQL. */

import { readdirSync, writeFileSync } from "node:fs";
import { serve } from "longhaul";
import { expect, onTestFinished } from "vitest";
import { bearer, startIssuer } from "../../../auth/issuer.ts";
import { artifactText, refusal, Wire } from "../../../support/wire.ts";
import { blocksOf, fillIn } from "../../pages.ts";
import agent from "../../reader/agent.ts";
import { databaseFor } from "../database.ts";

const NEW_SECRET = { "SECRET=…": "SECRET=$(openssl rand -base64 32)" };
/** An address that is not the default, and that no other machine can reach. */
const OTHER_HOST = { "0.0.0.0": "127.0.0.2" };

/** The project's server, on its default store, with a task that waits for an answer. */
async function serveProject(terminal) {
  const store = `sqlite:${terminal.path(".longhaul/tasks.db")}`;
  const server = await serve({ agents: [agent], store, port: 0, log: "silent" });
  onTestFinished(server.close);
  return { server, taskId: (await new Wire(server.url).send("A leak")).id };
}

export const STORES = {
  async "docs/backup.md#back-up-and-restore-sqlite"(terminal, backUp, restore) {
    const { server, taskId } = await serveProject(terminal);
    await terminal.run(backUp);
    await server.close();
    const [day] = /\d{4}-\d\d-\d\d/.exec(readdirSync(terminal.path("backups")).join());
    const { wire, output } = await terminal.serve(restore, { "2026-03-02": day });

    expect(output.stdout).toContain(`restored/${day}.db`);
    expect(artifactText(await wire.send("yes", { taskId }))).toBe("Opened: A leak");
  },

  async "docs/backup.md#move-from-sqlite-to-postgresql"(terminal, sample) {
    const { address, taskIds } = await databaseFor(terminal);
    const { server, taskId } = await serveProject(terminal);
    await server.close();
    const { wire, output } = await terminal.serve(sample, {
      "USER:PASSWORD@HOST/DATABASE": address,
    });

    expect(output.stdout).toContain("Tasks are kept in PostgreSQL");
    expect(await taskIds()).toEqual([taskId]);
    expect(artifactText(await wire.send("yes", { taskId }))).toBe("Opened: A leak");
  },

  async "docs/deployment.md#replicas"(terminal, sample) {
    const { address, taskIds } = await databaseFor(terminal);
    const replace = {
      "longhaul:PASSWORD@db.internal/agents": address,
      ...NEW_SECRET,
      ...OTHER_HOST,
    };
    const { url, wire } = await terminal.serve(sample, replace, ["agents.example.com"]);
    const card = await (await wire.http("GET", "/.well-known/agent-card.json")).json();
    const { id } = await wire.send("go");

    expect(url).toContain("127.0.0.2");
    expect(card.supportedInterfaces[0].url).toMatch(/^https:\/\/agents\.example\.com\//);
    expect(await taskIds()).toEqual([id]);
  },

  async "docs/production.md#production-checklist"(terminal, sample) {
    const [{ address, taskIds }, issuer] = [await databaseFor(terminal), await startIssuer()];
    const options = blocksOf("ts").find(({ name }) => name.startsWith("docs/production.md")).code;
    const config = fillIn(options, { "https://login.example.com": issuer.url });
    writeFileSync(terminal.path("longhaul.config.ts"), config);
    const token = "a-token-for-the-operators";
    const { wire } = await terminal.serve(sample, {
      "USER:PASSWORD@HOST/DATABASE": address,
      "TOKEN=…": `TOKEN=${token}`,
      ...NEW_SECRET,
      ...OTHER_HOST,
    });
    const { id } = await wire.with(bearer(await issuer.token())).send("go");

    expect((await refusal(wire.send("go"))).status).toBe(401);
    expect(await taskIds()).toEqual([id]);
    expect((await wire.with(bearer(token)).http("GET", "/dashboard/api/tasks")).status).toBe(200);
  },
};
