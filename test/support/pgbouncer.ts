import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, TestRunner } from "vitest";
import { freePort } from "./ports.ts";
import { unprivilegedFolder, untilAnswering } from "./postgres.ts";
import { program } from "./programs.ts";

/** The same store through a PgBouncer in transaction mode, which stops when the test ends. */
export async function behindPgBouncer(store) {
  const test = TestRunner.getCurrentTest();
  const pgbouncer = await program("pgbouncer");
  if (!pgbouncer) test.context.skip("PgBouncer is not installed");

  const url = new URL(store);
  const owner = unprivilegedFolder("longhaul-pgbouncer-");
  const port = await freePort();
  const settings = [
    "[databases]",
    `* = host=${url.hostname} port=${url.port}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = md5",
    "auth_file = users",
    "pool_mode = transaction",
    // Fewer than one node opens, and taken in turn, so that nothing can lean on a session.
    "default_pool_size = 3",
    "server_round_robin = 1",
    "server_login_retry = 1",
  ];
  writeFileSync(join(owner.cwd, "users"), `"${url.username}" "${url.password}"\n`);
  writeFileSync(join(owner.cwd, "pgbouncer.ini"), `${settings.join("\n")}\n`);

  const child = spawn(pgbouncer, ["pgbouncer.ini"], {
    ...owner,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  const pooler = { url: "", log: "" };
  child.stderr.on("data", (text) => (pooler.log += text));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(owner.cwd, { recursive: true, force: true });
  });

  url.port = `${port}`;
  pooler.url = url.href;
  await untilAnswering(pooler.url, child);
  return pooler;
}
