/** A PostgreSQL server of its own, on loopback. It needs no test runner. */

import { execFile, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chownSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { setDiskFull } from "./full-disk.ts";
import { freePort } from "./ports.ts";
import { install, program } from "./programs.ts";

export const PASSWORD = "correct-horse-battery";

/** A folder, and the spawn options of its owner: these servers refuse to run as root. */
export function unprivilegedFolder(prefix) {
  const cwd = mkdtempSync(join(tmpdir(), prefix));
  if (process.getuid?.() !== 0) return { cwd };
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"])));
  chownSync(cwd, uid, gid);
  return { cwd, uid, gid };
}

export async function query(url, text, values) {
  const client = new pg.Client({ connectionString: url }).on("error", () => {});
  try {
    await client.connect();
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Resolves once `url` answers a query; throws if `child` exits first. */
export async function untilAnswering(url, child) {
  let output = "";
  child.stderr.on("data", (text) => (output = (output + text).slice(-2000)));
  while (!(await query(url, "SELECT 1").catch(() => false))) {
    if (child.exitCode !== null) throw new Error(`${child.spawnfile} exited: ${output}`);
    await sleep(25);
  }
}

export async function startPostgres() {
  await install("initdb");
  const initdb = await program("initdb");
  if (!initdb) throw new Error("PostgreSQL is not installed");

  const owner = unprivilegedFolder("longhaul-postgres-");
  writeFileSync(join(owner.cwd, "password"), PASSWORD);
  const setUp = "-D data -U longhaul -A md5 --pwfile password -E UTF8 --no-locale --no-sync";
  await promisify(execFile)(initdb, setUp.split(" "), owner);

  const port = await freePort();
  const urlOf = (database) => `postgres://longhaul:${PASSWORD}@127.0.0.1:${port}/${database}`;
  const url = urlOf("postgres");
  let child = {};

  async function start() {
    const settings = [
      "listen_addresses=127.0.0.1",
      "unix_socket_directories=",
      "max_connections=300",
    ];
    const args = ["-D", "data", "-p", `${port}`, ...settings.flatMap((setting) => ["-c", setting])];
    const postgres = join(dirname(realpathSync(initdb)), "postgres");
    child = spawn(postgres, args, { ...owner, stdio: ["ignore", "ignore", "pipe"] });
    await untilAnswering(url, child);
  }

  /** `immediate` skips the checkpoint, so the next start recovers as after a crash. */
  async function halt(mode = "fast") {
    if (child.exitCode !== null || child.signalCode !== null) return;
    child.kill(mode === "fast" ? "SIGINT" : "SIGQUIT");
    await once(child, "exit");
  }

  await start();
  return {
    url,
    port,
    start,
    halt,
    /** None of its processes can write to a file, until it is started again. */
    async fillDisk() {
      const backends = await query(url, "SELECT pid FROM pg_stat_activity");
      await setDiskFull(child.pid, true, owner);
      // Some will have gone by now.
      await Promise.allSettled(backends.map(({ pid }) => setDiskFull(pid, true, owner)));
    },
    async createDatabase() {
      const name = `db_${randomBytes(6).toString("hex")}`;
      await query(url, `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async stop() {
      await halt("immediate");
      rmSync(owner.cwd, { recursive: true, force: true });
    },
  };
}
