import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { connect, reattach } from "longhaul/client";
import { expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { failure, readAll } from "../support/reader.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { startServer } from "../support/server.ts";
import { tempDir } from "../support/temp.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Runs a module that can import the built package by its name. It must exit by itself. */
async function node(source, ...args) {
  const command = ["--input-type=module", "--eval", source, ...args];
  return (await promisify(execFile)(process.execPath, command, { cwd: ROOT, timeout: 50_000 }))
    .stdout;
}

const AGENTS = {
  async Longhaul(held) {
    const run = (task) =>
      task.step("write", async (step) => {
        const out = step.artifact("out");
        await out.append("one ");
        await held.pass();
        await out.append("two");
      });
    return (await startServer(run)).server.url;
  },
  async "the official SDK"(held) {
    const { url } = await startSdkAgent(async (turn) => {
      turn.chunk("one ", { append: false });
      await held.pass();
      turn.chunk("two");
      turn.status("COMPLETED");
    });
    return url;
  },
};

test.each(Object.keys(AGENTS))(
  "a handle on %s is saved and carried on in another process",
  async (name) => {
    const held = gate();
    const handle = await (await connect(await AGENTS[name](held))).send("go");
    await readAll(handle, ({ text }) => text === "one ");
    held.open();

    const output = await node(
      `import { reattach } from "longhaul/client";
     const handle = await reattach(JSON.parse(process.argv[1]));
     let news = "";
     for await (const update of handle) if (update.type === "artifact") news += update.text;
     console.log(JSON.stringify([news, (await handle.result()).text]));`,
      JSON.stringify(handle.save()),
    );
    expect(JSON.parse(output)).toEqual(["two", "one two"]);
  },
);

test("what is not a saved handle is refused", async () => {
  expect((await failure(reattach('{"url":"x"}'))).code).toBe("INVALID_OPTION");
});

test("a process whose wait has timed out exits, though the task goes on", async () => {
  const output = await node(
    `import { connect } from "longhaul/client";
     const handle = await (await connect(process.argv[1])).send("go");
     await handle.result({ timeout: 50 }).catch((error) => console.log(error.code));`,
    await AGENTS.Longhaul(gate()),
  );
  expect(output).toBe("TIMEOUT\n");
});

test("the client loads no server code and nothing of Node's", async () => {
  const [hooks, list] = ["hooks.mjs", "loaded.txt"].map((name) => join(tempDir(), name));
  writeFileSync(
    hooks,
    `import { appendFileSync } from "node:fs";
     export async function resolve(specifier, context, next) {
       const resolved = await next(specifier, context);
       appendFileSync(${JSON.stringify(list)}, resolved.url + "\\n");
       return resolved;
     }`,
  );
  await node(
    `import { register } from "node:module";
     register(process.argv[1], "file:");
     await import("longhaul/client");`,
    hooks,
  );

  const loaded = [...new Set(readFileSync(list, "utf8").trim().split("\n"))];
  expect(loaded.filter(isBuiltin)).toEqual([]);
  const homes = loaded.map(
    (url) => /.*node_modules\/([^/]+)/.exec(url)?.[1] ?? /dist\/([^/]+)/.exec(url)[1],
  );
  expect([...new Set(homes)].sort()).toEqual([
    "client",
    "eventsource-parser",
    "leven",
    "ms",
    "protocol",
    "zod",
  ]);

  const own = loaded.filter((url) => !url.includes("node_modules"));
  // Lines that begin with a star or a slash are comments.
  const nodeOnly = /^(?! *[*/]).*\b(Buffer|process\.\w|require\(|setImmediate|__dirname)/m;
  expect(own.filter((url) => nodeOnly.test(readFileSync(new URL(url), "utf8")))).toEqual([]);
});
