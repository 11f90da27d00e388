/** Servers, roles and URLs that are not set up as the defaults are. */

import { randomBytes, randomInt } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readStore } from "../../src/archive/database.ts";
import { tenantName } from "../../src/protocol/requests.ts";
import { identifier } from "../../src/protocol/spelling.ts";
import { parseLocation } from "../../src/store/location.ts";
import { openStore } from "../../src/store/open.ts";
import { inTenant } from "../../src/tasks/caller.ts";
import { creation } from "../store/commits.ts";
import { query, startPostgres } from "../support/postgres.ts";
import { freshPostgres, POSTGRES_URL } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";

async function open(url) {
  const store = await openStore(parseLocation(url), Date.now);
  onTestFinished(() => store.close());
  return store;
}

const withOption = (url, option) => `${url}&options=${encodeURIComponent(`-c ${option}`)}`;

/** Holds a table's lock until it is ended. */
async function lock(url, table) {
  const client = new pg.Client(url);
  onTestFinished(() => client.end());
  await client.connect();
  await client.query(`BEGIN; LOCK TABLE ${parseLocation(url).schema}.${table}`);
  const { rows } = await client.query("SELECT pg_backend_pid() AS pid");
  const blocked = (forMs) =>
    query(
      url,
      `SELECT FROM pg_stat_activity WHERE $1 = any(pg_blocking_pids(pid))
         AND query_start < now() - $2 * interval '1 ms'`,
      [rows[0].pid, forMs],
    );
  return { end: () => client.end(), waiters: async (forMs = 0) => (await blocked(forMs)).length };
}

describe.skipIf(!POSTGRES_URL)("PostgreSQL", () => {
  test.each(["repeatable\\ read", "serializable"])(
    "%s by default is refused, since a commit could miss an idle webhook",
    async (level) => {
      const url = withOption(freshPostgres(), `default_transaction_isolation=${level}`);
      await expect(open(url)).rejects.toMatchObject({
        code: "STORE_UNUSABLE",
        hint: expect.stringContaining("ALTER ROLE"),
      });
    },
  );

  test("a standby is not read from, at start-up or after a failover, until it is promoted", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop());
    const store = await open(server.url);
    const [{ data_directory: folder }] = await query(server.url, "SHOW data_directory");
    await server.halt();
    writeFileSync(join(folder, "standby.signal"), "");
    await server.start();

    await expect(open(server.url)).rejects.toThrow("is a standby");
    await expect(store.tasks.get("t")).rejects.toMatchObject({ code: "UNAVAILABLE" });
    await expect(store.commit([creation("t")])).rejects.toMatchObject({ isOutcomeUnknown: false });

    await query(server.url, "SELECT pg_promote()");
    expect(await store.commit([creation("t")])).toMatchObject([{ kind: "applied" }]);
  });

  test("a statement that a node has given up on does not keep its connection", async () => {
    const url = freshPostgres();
    const store = await open(`${url}&query_timeout=1000`);
    const { waiters } = await lock(url, "tasks");
    await expect(store.tasks.get("t")).rejects.toMatchObject({ code: "UNAVAILABLE" });
    await expect.poll(waiters).toBe(0);
  });

  test.each([
    ["start-up", open],
    ["an export", (url) => readStore(parseLocation(url), async () => ({}))],
  ])("the role's timeouts do not cut %s short", async (_, work) => {
    const url = freshPostgres();
    await open(url);
    const { waiters, end } = await lock(url, "format");
    const working = work(withOption(url, "lock_timeout=20"));
    await Promise.race([working, expect.poll(() => waiters(100)).toBe(1)]);
    await end();
    await working;
  });

  test("a database in SQL_ASCII gives the start of an event that is cut within a character", async () => {
    const name = `t_${randomBytes(6).toString("hex")}`;
    await query(POSTGRES_URL, `CREATE DATABASE ${name} ENCODING 'SQL_ASCII' TEMPLATE template0`);
    const store = await open(Object.assign(new URL(POSTGRES_URL), { pathname: name }).href);
    await store.commit([creation("t", {}, { events: ["語".repeat(3000)] })]);
    expect((await store.survey.openings(["t"])).get("t")).toContain("語".repeat(600));
  });

  test("the longest ids fit its indexes", async () => {
    // At random, since an index entry is compressed.
    const longest = (schema) => {
      for (let text = ""; ; ) {
        const longer = text + String.fromCodePoint(0x20000 + randomInt(20_000));
        if (!schema.safeParse(longer).success) return text;
        text = longer;
      }
    };
    const principal = { caller: {}, owner: randomBytes(1350).toString("base64") };
    const task = {
      owner: inTenant(principal, longest(tenantName)).owner,
      agent: randomBytes(32).toString("hex"),
      revision: longest(identifier),
      contextId: longest(identifier),
    };
    const store = await open(freshPostgres());
    expect(await store.commit([creation(crypto.randomUUID(), task)])).toMatchObject([
      { kind: "applied" },
    ]);
  });

  test("a certificate file that goes missing does not stop the listening for hints", async () => {
    const file = join(tempDir(), "authority.pem");
    const url = `${freshPostgres()}&sslmode=disable&sslrootcert=${file}`;
    writeFileSync(file, "");
    const [speaker, hearer] = [await open(url), await open(url)];
    const heard = [];
    rmSync(file);
    hearer.hints.listen((taskId) => heard.push(taskId));
    writeFileSync(file, "");
    await expect.poll(() => speaker.hints.announce("t") ?? heard).toContain("t");
  });

  test("nor does it crash a node whose statements are waiting for a connection", async () => {
    const file = join(tempDir(), "authority.pem");
    const url = freshPostgres();
    writeFileSync(file, "");
    const store = await open(`${url}&sslmode=disable&sslrootcert=${file}`);
    const { waiters, end } = await lock(url, "tasks");
    const reads = Promise.allSettled(Array.from({ length: 10 }, () => store.tasks.get("t")));
    await expect.poll(waiters).toBe(8);
    rmSync(file);
    await query(
      url,
      `SELECT pg_terminate_backend(pid) FROM pg_locks WHERE relation = $1::regclass AND NOT granted`,
      [`${parseLocation(url).schema}.tasks`],
    );

    const failures = (await reads).map(({ reason }) => reason);
    expect(failures).toMatchObject(Array(10).fill({ code: "UNAVAILABLE" }));
    await expect(store.commit([creation("t")])).rejects.toMatchObject({
      isOutcomeUnknown: false,
      cause: { message: expect.stringContaining("authority.pem") },
    });
    writeFileSync(file, "");
    await end();
    expect(await store.tasks.get("t")).toBeUndefined();
  });

  test("a password with a space and a bare % keeps its other escapes", () => {
    const { url } = parseLocation("postgres://ann:p@ss%2Fw%23rd%2 $@localhost/db");
    expect(new pg.Client(url).password).toBe("p@ss/w#rd%2 $");
  });

  test("a database on another machine is not reached in the clear unless that is asked for", () => {
    for (const rest of ["db.internal/x", "localhost/x?host=192.0.2.1", "db.internal/x?sslmode="])
      expect(() => parseLocation(`postgres://${rest}`)).toThrow("whether to use TLS");
    for (const rest of ["db.internal/x?sslmode=disable", "[::1]/x", "%2Frun/x", "u@/x?host=/run"])
      expect(parseLocation(`postgres://${rest}`).kind).toBe("postgres");
  });

  test.each([
    ["ann@/x", { PGHOST: "db.internal" }],
    ["db.internal/x", { PGSSLMODE: "verify_full" }],
    ["db.internal/x", { PGSSLMODE: "allow" }],
    ["localhost/x?host=localhost&host=db.internal", {}],
  ])("nor is %s with %o", (rest, variables) => {
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    onTestFinished(() => vi.unstubAllEnvs());
    const url = `postgres://${rest}`;
    expect(new pg.Client(url)).toMatchObject({ host: "db.internal", ssl: false });
    expect(() => parseLocation(url)).toThrow("whether to use TLS");
  });

  test("an ssl parameter that the driver would crash on is refused", () => {
    for (const value of ["false", "require"])
      expect(() => parseLocation(`postgres://localhost/x?ssl=${value}`)).toThrow("ssl parameter");
    for (const rest of ["ssl=true", "ssl=0", "ssl=false&sslmode=disable"])
      expect(parseLocation(`postgres://db.internal/x?${rest}`).kind).toBe("postgres");
  });

  test("sslmode=require checks the certificate, with no warning in the log", () => {
    const warn = vi.spyOn(process, "emitWarning");
    onTestFinished(() => warn.mockRestore());
    const { ssl } = new pg.Client(parseLocation("postgres://host/db?sslmode=require").url);
    expect([ssl, warn.mock.calls]).toEqual([{}, []]);
  });

  test("a URL may give its host as a parameter, as one for a socket's folder does", async () => {
    const url = new URL(freshPostgres());
    const text = `${url.href.replace(url.host, "")}&host=${url.hostname}&port=${url.port}`;
    expect(parseLocation(text).name).toBe(`PostgreSQL at ${url.hostname}/postgres`);
    expect(await (await open(text)).tasks.get("t")).toBeUndefined();
  });
});
