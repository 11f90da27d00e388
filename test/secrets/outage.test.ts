import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BINDINGS } from "../auth/bindings.ts";
import { bearer, startIssuer } from "../auth/issuer.ts";
import { freePort } from "../support/ports.ts";
import { query, startPostgres } from "../support/postgres.ts";
import { spawnServer } from "../support/process.ts";
import { POSTGRES_URL } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";
import { userMessage } from "../support/wire.ts";
import { CONFIG, collectTraces, leaks, plant } from "./search.ts";

const OPERATOR_PATHS = ["tasks", "counts", "inbox", "overview", "session", "agents"];

test.runIf(POSTGRES_URL)(
  "the database's password is not shown when the database goes away in mid-run, or refuses it",
  async () => {
    const { password, ...secrets } = plant("password apiKey remoteToken remoteKey operator");
    const database = await startPostgres();
    onTestFinished(() => database.stop());
    await query(database.url, `CREATE ROLE node SUPERUSER LOGIN PASSWORD '${password}'`);

    const places = { traces: "", replies: "", output: "" };
    const issuer = (await startIssuer()).url;
    const common = {
      PLANTED: JSON.stringify({ ...secrets, issuer, remote: issuer }),
      LONGHAUL_OPERATOR_TOKEN: secrets.operator,
      ...(await collectTraces(places)),
    };
    const address = `127.0.0.1:${database.port}/postgres`;
    const passwordFile = join(tempDir(), "pgpass");
    writeFileSync(passwordFile, `*:*:*:node:${password}\n`, { mode: 0o600 });
    const headers = { "x-api-key": secrets.apiKey };

    const nodes = await Promise.all(
      [
        { LONGHAUL_STORE: `postgres://node:${password}@${address}` },
        { LONGHAUL_STORE: `postgres://node@${address}?password=${password}` },
        { LONGHAUL_STORE: `postgres://node@${address}`, PGPASSWORD: password },
        { LONGHAUL_STORE: `postgres://node@${address}`, PGPASSFILE: passwordFile },
      ].map(async (env) => {
        const grpcPort = await freePort();
        const flags = ["--config", CONFIG, "--grpc-port", `${grpcPort}`];
        const node = await spawnServer(flags, { env: { ...common, ...env } });
        const { id } = await node.wire.with(headers).start("go");
        return { ...node, grpcPort, id };
      }),
    );

    const untilReadiness = (url, status) =>
      expect.poll(async () => (await fetch(`${url}/readyz`)).status).toBe(status);

    async function askEverything({ url, grpcPort, id }) {
      await untilReadiness(url, 503);
      for (const binding of Object.values(BINDINGS)) {
        const call = binding({ agents: [{ url }], grpcPort });
        for (const [method, params] of [
          ["GetTask", { id }],
          ["SendMessage", { message: userMessage("go") }],
        ]) {
          const reply = await call(headers, method, params);
          places.replies += reply.text + [...(reply.headers ?? [])].join();
        }
      }
      const api = [...OPERATOR_PATHS, `tasks/${id}`].map((path) => `dashboard/api/${path}`);
      for (const path of ["healthz", "readyz", "metrics", ...api]) {
        const response = await fetch(`${url}/${path}`, { headers: bearer(secrets.operator) });
        const body = await response.text();
        places.replies += body;
      }
    }

    await database.halt("immediate");
    await Promise.all(nodes.map(askEverything));

    // An outage is logged only as it begins, so this one ends first: a parked task runs again.
    await database.start();
    await untilReadiness(nodes[0].url, 200);
    const caller = nodes[0].wire.with(headers);
    await caller.until(nodes[0].id, "AUTH_REQUIRED");
    await caller.supply(nodes[0].id, "crm", "token");
    await caller.until(nodes[0].id, "FAILED");

    await query(database.url, "ALTER ROLE node PASSWORD 'another'");
    const drop = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'node'";
    await expect.poll(() => query(database.url, drop)).toEqual([]);
    await Promise.all(nodes.map(askEverything));

    for (const { stdout, stderr } of await Promise.all(nodes.map(({ kill }) => kill("SIGTERM")))) {
      expect(stderr).toContain("The store is unavailable");
      places.output += stdout + stderr;
    }
    // The search is worth something only if each place tells of the failures or the tasks.
    expect(places.output).toContain("password authentication failed");
    expect(places.replies).toContain("The store is unavailable");
    expect(places.traces).toContain(nodes[0].id);
    expect(leaks({ password }, places)).toEqual([]);
  },
);
