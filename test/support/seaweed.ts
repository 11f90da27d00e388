import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AwsClient } from "aws4fetch";
import { vi } from "vitest";
import { freePort } from "./ports.ts";

/** S3-compatible storage on loopback, with one bucket. `options` is for `files.s3`. */
export async function startSeaweed(weed) {
  const dir = mkdtempSync(join(tmpdir(), "longhaul-s3-"));
  const credentials = { accessKeyId: "test-key", secretAccessKey: "test-secret-key" };
  const keys = [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }];
  // Only the test's own key may make buckets, or a wrong name would be made on first use.
  const server = { accessKeyId: "server-key", secretAccessKey: "server-secret-key" };
  const serverKeys = [{ accessKey: server.accessKeyId, secretKey: server.secretAccessKey }];
  const identities = [
    { name: "server", credentials: serverKeys, actions: ["Read", "Write", "List"] },
    { name: "test", credentials: keys, actions: ["Admin", "Read", "Write", "List"] },
  ];
  writeFileSync(join(dir, "s3.json"), JSON.stringify({ identities }));

  const ports = new Set();
  while (ports.size < 8) ports.add(await freePort());
  const names = ["s3", "master", "volume", "filer"].flatMap((part) => [
    `${part}.port`,
    `${part}.port.grpc`,
  ]);
  const settings = {
    ...Object.fromEntries([...ports].map((port, index) => [names[index], port])),
    // By default it would use the machine's outward address.
    ip: "127.0.0.1",
    "ip.bind": "127.0.0.1",
    "master.telemetry": false,
    "master.peers": "none",
    "s3.port.iceberg": 0,
    "s3.config": join(dir, "s3.json"),
    "s3.localSocket": join(dir, "s3.sock"),
    "filer.localSocket": join(dir, "filer.sock"),
    "master.volumeSizeLimitMB": 256,
    "volume.max": 30,
    s3: true,
    dir,
  };
  const args = Object.entries(settings).map(([name, value]) => `-${name}=${value}`);
  const child = spawn(weed, ["server", ...args], { cwd: dir, stdio: "ignore" });
  const exited = once(child, "exit");
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(dir, { recursive: true, force: true });
  };

  const options = {
    bucket: "files",
    endpoint: `http://127.0.0.1:${settings["s3.port"]}`,
    credentials: server,
  };
  const client = new AwsClient({ ...credentials, service: "s3", region: "us-east-1", retries: 0 });
  const request = (path, init) =>
    client.fetch(`${options.endpoint}/${options.bucket}${path}`, init);
  try {
    await vi.waitFor(
      async () => {
        await request("", { method: "PUT" });
        const written = await request("/ready", { method: "PUT", body: "x".repeat(5000) });
        if (!written.ok) throw new Error(await written.text());
      },
      { timeout: 100_000, interval: 200 },
    );
  } catch (error) {
    await stop();
    throw error;
  }

  const objects = async (prefix) => {
    const listing = await (await request(`?list-type=2&prefix=${prefix}`)).text();
    return listing.match(/<Key>[^<]*\d<\/Key>/g) ?? [];
  };
  return { options, objects, stop };
}
