import { execFile, execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { caller } from "../cli/caller.ts";
import { spawnServer } from "../support/process.ts";

const AGENT = new URL("../../examples/digest/agent.ts", import.meta.url).pathname;

test("gRPC's libraries are loaded only when it is used, and its client lets the process end", async () => {
  const source = `
    import { createRequire } from "node:module";
    import { defineAgent, serve } from "longhaul";
    import { connect } from "longhaul/client";
    const { cache } = createRequire(import.meta.url);
    const agents = [defineAgent({ name: "a", description: "a", run: () => "done" })];
    for (const [grpcPort, binding] of [[undefined, undefined], [0, "GRPC"]]) {
      const server = await serve({ agents, port: 0, grpcPort, store: "memory", log: "silent" });
      const { text } = await (await (await connect(server.url, { binding })).send("go")).result();
      await server.close();
      console.log(text, Object.keys(cache).some((path) => path.includes("grpc-js")));
    }`;
  const command = ["--input-type=module", "--eval", source];
  const { stdout } = await promisify(execFile)(process.execPath, command, { timeout: 25_000 });
  expect(stdout).toBe("done false\ndone true\n");
});

test("the command line serves gRPC with TLS, and calls it only if it trusts the certificate", async () => {
  const user = caller();
  const make =
    "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=DNS:localhost -keyout key -out cert";
  execFileSync("openssl", make.split(" "), { cwd: user.home, stdio: "ignore" });
  const flags = "--store memory --grpc-port 0 --grpc-cert cert --grpc-key key".split(" ");
  const { output } = await spawnServer([AGENT, ...flags], { cwd: user.home });

  const [, port] = /gRPC is at 127\.0\.0\.1:(\d+)/.exec(output.stdout);
  const offer = { url: `localhost:${port}`, protocolBinding: "GRPC", protocolVersion: "1.0" };
  const card = { name: "digest", capabilities: {}, supportedInterfaces: [offer] };
  writeFileSync(join(user.home, "card.json"), JSON.stringify(card));

  const send = "send help -a ./card.json --transport grpc";
  const [untrusted, trusted, insecure] = await Promise.all([
    user.failure(send),
    user.run(send, { env: { NODE_EXTRA_CA_CERTS: "cert" } }),
    user.run(`${send} --insecure --debug --bearer open-sesame`),
  ]);
  expect(untrusted).toMatchObject({ exit: 3, message: expect.stringContaining("certificate") });
  for (const run of [trusted, insecure]) {
    expect(run, run.stderr).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Send me Markdown"),
    });
  }
  expect(insecure.stderr).toContain("> SendMessage");
  expect(insecure.stderr).not.toContain("open-sesame");
});
