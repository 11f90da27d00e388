import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { freePort } from "../support/ports.ts";
import { PASSWORD, query } from "../support/postgres.ts";
import { runCli } from "../support/process.ts";
import { freshPostgres, POSTGRES_URL } from "../support/stores.ts";
import { artifactText } from "../support/wire.ts";
import { AGENT, createCluster, ROUTES } from "./cluster.ts";

const uniqueName = () => `t_${randomBytes(6).toString("hex")}`;

const changed = (store, fields) => Object.assign(new URL(store), fields).href;

async function expectToWork({ wire }) {
  const { id: taskId } = await wire.send("question");
  expect(artifactText(await wire.send("red", { taskId }), "out")).toBe("red");
}

/** Start-up stops with one line that names the cause and holds no password. */
async function expectRefusal(store, cause, env) {
  const { code, stdout, stderr } = await runCli(["serve", AGENT, "--port", "0", "--store", store], {
    env,
  });
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toMatch(cause);
  expect(stderr).toMatch(/^longhaul: .*\n$/);
  expect(stderr).not.toMatch(/horse|battery|hunter/);
}

/** A database that nothing else uses, and a role that may only connect to it. */
async function ownDatabase() {
  const name = uniqueName();
  await query(POSTGRES_URL, `CREATE DATABASE ${name}`);
  await query(POSTGRES_URL, `CREATE ROLE ${name} LOGIN PASSWORD '${PASSWORD}'`);
  const admin = changed(POSTGRES_URL, { pathname: name });
  return { role: name, admin, limited: changed(admin, { username: name }) };
}

describe.skipIf(!POSTGRES_URL)("start-up", () => {
  test.each(ROUTES)(
    "nodes that start together %s migrate once and share one key",
    async (_, route) => {
      const store = await route(freshPostgres());
      const cluster = createCluster(store);
      const schema = new URL(store).searchParams.get("schema");
      const lock = `hashtext('longhaul'), hashtext('${schema}')`;
      const waiting = `SELECT FROM pg_stat_activity WHERE wait_event = 'advisory' AND query ~ '${schema}'`;

      // Held until two of them wait for it, so that they really do meet.
      const held = query(
        POSTGRES_URL,
        `DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(${lock});
        FOR i IN 1..3000 LOOP
          PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
          IF (SELECT count(*) FROM (${waiting}) AS nodes) >= 2 THEN RETURN; END IF;
        END LOOP;
        RAISE 'The nodes never waited for the lock';
      END $$`,
      );
      const [nodes] = await Promise.all([cluster.nodes("a", "b", "c", "d"), held]);

      await Promise.all(nodes.map(expectToWork));
      expect(await cluster.sql("SELECT count(*)::integer FROM $schema.format")).toEqual([
        { count: 1 },
      ]);
    },
  );

  test("everything lives in the store's own schema, beside tables of the same name", async () => {
    const { admin } = await ownDatabase();
    await query(admin, "CREATE TABLE tasks AS SELECT 'theirs' AS id");

    await expectToWork(await createCluster(admin).node("x"));

    const outside = await query(
      admin,
      `SELECT name FROM (SELECT relname, relnamespace FROM pg_class
         UNION ALL SELECT proname, pronamespace FROM pg_proc) AS objects (name, schema)
       WHERE schema::regnamespace::text !~ '^(longhaul_store|pg_.*|information_schema)$'`,
    );
    expect(outside).toEqual([{ name: "tasks" }]);
    expect(await query(admin, "TABLE public.tasks")).toEqual([{ id: "theirs" }]);
  });

  test("a role that owns nothing but the schema can migrate and serve", async () => {
    const { role, admin, limited } = await ownDatabase();
    await expectRefusal(limited, /permission denied for database/);

    await query(admin, `CREATE SCHEMA longhaul_store AUTHORIZATION ${role}`);
    await expectToWork(await createCluster(limited).node("x"));
  });

  test("a role that may only read and write rows can serve a schema that is up to date", async () => {
    const { role, admin, limited } = await ownDatabase();
    await (await createCluster(admin).node("first")).kill();
    await query(
      admin,
      `GRANT USAGE ON SCHEMA longhaul_store TO ${role};
       GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA longhaul_store TO ${role}`,
    );

    await expectToWork(await createCluster(limited).node("x"));
  });

  test("a store from a newer release, or with another key, is refused and left as it is", async () => {
    const cluster = createCluster(freshPostgres());
    const x = await cluster.node("x");

    await expectRefusal(cluster.store, /LONGHAUL_SECRET is not the key/, {
      LONGHAUL_SECRET: "hunter2",
    });
    await expectRefusal(cluster.store, /needs LONGHAUL_SECRET/, { LONGHAUL_SECRET: undefined });
    await cluster.sql("UPDATE $schema.format SET version = 999");
    await expectRefusal(cluster.store, /newer Longhaul \(format 999/);

    expect(await cluster.sql("TABLE $schema.format")).toEqual([{ version: 999 }]);
    await expectToWork(x);
  });

  test.each([
    ["a wrong password", { password: "hunter2" }, /password authentication failed/],
    ["no password", { password: "" }, /password/],
    ["an unknown role", { username: "nobody" }, /password authentication failed for user "nobody"/],
    ["an unknown database", { pathname: "missing" }, /database "missing" does not exist/],
    ["TLS that the server lacks", { search: "sslmode=verify-full" }, /does not support SSL/],
    ["a schema that is not a plain name", { search: "schema=a;b" }, /schema that cannot be used/],
  ])("%s stops it with the cause", (_, fields, cause) =>
    expectRefusal(changed(POSTGRES_URL, fields), cause),
  );

  test("a port where nothing listens stops it with the address", async () => {
    const port = await freePort();
    await expectRefusal(changed(POSTGRES_URL, { port }), new RegExp(`:${port}.*ECONNREFUSED`));
  });

  test.each([
    ["a bare / in the password", (url) => url.replace("-horse", "/horse"), /percent-encoded/],
    ["a bare # in the password", (url) => url.replace("-horse", "#horse"), /percent-encoded/],
    ["a bare ? in the password", (url) => url.replace("-horse", "?horse"), /percent-encoded/],
    [
      "a misspelt scheme",
      (url) => url.replace("postgres:", "postgress:"),
      /not one that Longhaul knows/,
    ],
  ])("%s stops it without echoing the URL", (_, spoil, cause) =>
    expectRefusal(spoil(POSTGRES_URL), cause),
  );
});
