import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../support/ports.ts";
import { program } from "../support/programs.ts";
import { freshPostgres } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText, fold, Wire } from "../support/wire.ts";
import { createCluster, probe } from "./cluster.ts";

const NGINX = await program("nginx");

/** nginx as the deployment page sets it up, but with these ports. */
function startNginx(port, nodes) {
  const page = readFileSync(new URL("../../docs/deployment.md", import.meta.url), "utf8");
  const site = /```nginx\n(.*?)```/s
    .exec(page)[1]
    .replace("listen 80", `listen 127.0.0.1:${port}`)
    .replace(/10\.0\.0\.(\d):4100/g, (_, number) => new URL(nodes[number - 1].url).host);
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${name};`,
  );

  const folder = tempDir();
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid pid; events {} http { access_log off; ${paths.join("")} ${site} }`,
  );
  const nginx = spawn(NGINX, ["-p", folder, "-c", "nginx.conf", "-e", "errors"], {
    stdio: "ignore",
  });
  const exited = once(nginx, "exit");
  onTestFinished(() => nginx.kill("SIGKILL") && exited);
}

test.skipIf(!NGINX)(
  "behind nginx, a caller follows a task through the shutdown of its node",
  async () => {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}`;
    const cluster = createCluster(freshPostgres());
    const start = (name) => cluster.node(name, { config: { publicUrl: url } });
    const [x, y] = await Promise.all(["x", "y"].map(start));
    startNginx(port, [x, y]);
    await expect.poll(() => probe({ url }, "/readyz")).toEqual([200, "ready"]);

    const wire = new Wire(url);
    const card = await (await wire.http("GET", "/.well-known/agent-card.json")).json();
    expect(card.supportedInterfaces[0].url).toContain(url);

    // The task is held at a gate, so this chunk arrives only if nothing buffers it.
    const before = await wire.sendStream("relay");
    await before.until((event) => event.artifactUpdate);
    const { id } = before.events[0].task;
    const [runner, heir] = cluster.journal(id)[0] === "x:first" ? [x, "y"] : [y, "x"];
    await runner.kill("SIGTERM");
    await before.all();
    const after = await wire.replay(id, before.ids.at(-1));
    cluster.open("middle", "end");

    const task = fold([...before.events, ...(await after.all())]);
    expect(artifactText(task, "out")).toBe(`one two three from ${heir}`);
    expect(await wire.get(id)).toEqual(task);
  },
);
