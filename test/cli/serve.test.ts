import { once } from "node:events";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, onTestFinished, test } from "vitest";
import { runCli, spawnServer } from "../support/process.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText, refusal, stateOf, statusText } from "../support/wire.ts";
import { caller } from "./caller.ts";

const DATABASE = ".longhaul/tasks.db";

const agent = (name, run = "(task) => task.input.text", before = "") => `
  import { defineAgent, StepError } from "longhaul";
  ${before}
  export default defineAgent({ name: "${name}", description: "A test", run: ${run} });
`;

const CATCHES = `(task) => task
  .step("break", () => { throw new Error("broken"); })
  .catch((error) => String(error instanceof StepError))`;

/** A folder outside the repository, with no package.json unless it is given one. */
function project(files = { "agent.ts": agent("echo") }) {
  const cwd = tempDir();
  const path = (name) => join(cwd, name);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content);
  }
  const options = (secret) => ({ cwd, env: { LONGHAUL_SECRET: secret } });

  return {
    path,
    serve: (args = ["agent.ts"], secret = undefined) => spawnServer(args, options(secret)),

    /** The one line that `longhaul serve` fails with. */
    async failure(args = ["agent.ts"], secret = undefined) {
      const { code, stdout, stderr } = await runCli(
        ["serve", "--port", "0", ...args],
        options(secret),
      );
      expect(stderr).toMatch(/^longhaul: .+\n$/);
      expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
      return stderr;
    },
  };
}

describe("agent files", () => {
  const files = {
    "typed agent.ts": agent("ts", CATCHES, 'import { n } from "./n.js"; enum E { A = n }'),
    "n.ts": "export const n: number = 1;",
    "plain.js": agent("js", CATCHES),
    "module.mjs": agent("mjs", CATCHES, "await Promise.resolve();"),
    "windows.ts": `\ufeff${agent("crlf", CATCHES).replaceAll("\n", "\r\n")}`,
  };
  const anotherCopy = {
    "package.json": '{ "type": "module" }',
    "node_modules/longhaul/package.json": '{ "type": "module", "exports": "./index.js" }',
    "node_modules/longhaul/index.js":
      "export const defineAgent = (agent) => agent; export class StepError extends Error {}",
  };

  test.each([
    ["with no package.json", {}],
    ["that is CommonJS", { "package.json": '{ "type": "commonjs" }' }],
    ["with another copy of Longhaul", anotherCopy],
  ])("load from a folder %s, and share the server's classes", async (_, beside) => {
    const names = ["typed agent.ts", "plain.js", "module.mjs", "windows.ts"];
    const { wire, url, output } = await project({ ...files, ...beside }).serve(names);

    const results = {};
    for (const name of ["ts", "js", "mjs", "crlf"]) {
      expect(output.stdout).toContain(`${url}/agents/${name}\n`);
      results[name] = artifactText(await wire.at(`${url}/agents/${name}`).send("go"));
    }
    expect(results).toEqual({ ts: "true", js: "true", mjs: "true", crlf: "true" });
  });

  test.each([
    ["with no Longhaul", {}],
    ["with another copy of Longhaul", { ...anotherCopy, "package.json": "{}" }],
  ])("may be CommonJS, by hand or from tsc, in a folder %s", async (_, beside) => {
    const before = `
      require("longhaul/client").connect.call;
      require("longhaul/sdk").fromExecutor.call;`;
    const commonJs = (name, exported) =>
      `console.log("Running ${name}");${agent(name, CATCHES, before)}`
        .replace(/import (.*) from ("longhaul")/, "const $1 = require($2)")
        .replace("export default", `${exported} =`);
    const sources = {
      "a.cjs": commonJs("a", "module.exports"),
      "b.ts": commonJs("b", "module.exports"),
      "c.js": commonJs("c", "exports.__esModule = true; exports.default"),
      "d.js":
        'exports.__esModule = true; exports.default = { ...require("./plain.json"), run: () => "true" }',
    };
    const plain = JSON.stringify({ name: "d", description: "A test" });
    const { serve } = project({ ...sources, ...beside, "plain.json": plain });
    const { wire, url, output } = await serve(Object.keys(sources));

    for (const name of "abcd") {
      expect(artifactText(await wire.at(`${url}/agents/${name}`).send("go"))).toBe("true");
    }
    expect(output.stdout.match(/(?<=Running )\w/g)).toEqual(["a", "b", "c"]);
  });

  test.each([
    ["is missing", undefined, "no such file"],
    ["has a syntax error", "\nexport default {{", "agent.ts:2"],
    ["throws", 'throw new Error("no key\\nset one")', "no key set one"],
    ["has a mistake on a line", "\n\nmissing.call()", "agent.ts:3)"],
    ["is an options file", "export default { agents: [] }", "--config"],
    ["imports what is not installed", 'import "left-out"; export default {}', "left-out"],
    ["has no default export", "export const agent = {}", "export default defineAgent"],
    ["streams by yielding", agent("a", "async function* () {}"), "step.artifact"],
    ["has a bad name", agent("two words"), '"name"'],
  ])("one that %s is named in one line, and no store is made", async (_, source, words) => {
    const { failure, path } = project(source ? { "agent.ts": source } : {});
    const line = await failure();
    expect(line).toContain("Cannot load agent.ts: ");
    expect(line).toContain(words);
    expect(existsSync(path(".longhaul"))).toBe(false);
  });
});

describe("compiled files", () => {
  test("are kept for their owner alone, and not taken from a folder that others can write", async () => {
    const { path } = project();
    const options = { cwd: path("."), env: { XDG_CACHE_HOME: path("cache") } };
    const nameServed = async () => {
      const { stdout } = await (await spawnServer(["agent.ts"], options)).kill();
      return /\/agents\/(\w+)/.exec(stdout)[1];
    };
    expect(await nameServed()).toBe("echo");

    const only = (folder) => join(folder, readdirSync(folder)[0]);
    const folder = only(path("cache/longhaul"));
    expect(statSync(folder).mode & 0o777).toBe(0o700);
    writeFileSync(only(folder), readFileSync(only(folder), "utf8").replace('"echo"', '"kept"'));
    expect(await nameServed()).toBe("kept");
    chmodSync(folder, 0o777);
    expect(await nameServed()).toBe("echo");
  });
});

describe("options", () => {
  const config = (fields) => `
    import { defineConfig } from "longhaul";
    import extra from "./extra.ts";
    export default defineConfig({ agents: [extra], ${fields} });
  `;
  const files = { "agent.ts": agent("echo"), "extra.ts": agent("extra", '() => "extra"') };

  test("come from longhaul.config.ts, and flags and files come first", async () => {
    const fields = 'port: 1, store: "memory", limits: { messageParts: 1 }';
    const { serve, path } = project({ ...files, "longhaul.config.ts": config(fields) });
    const { wire, url } = await serve();

    expect(url).not.toMatch(/:1$/);
    expect(artifactText(await wire.send("root"))).toBe("root");
    expect(artifactText(await wire.at(`${url}/agents/extra`).send("go"))).toBe("extra");
    expect((await refusal(wire.send([{ text: "a" }, { text: "b" }]))).field).toBe("message.parts");
    expect(existsSync(path(DATABASE))).toBe(false);
  });

  test("come from the environment before the file, and from flags before both", async () => {
    const fields = 'store: "sqlite:file.db", limits: { messageParts: 1, jsonDepth: 20 }';
    const { path } = project({ ...files, "other.ts": config(fields) });
    const env = {
      LONGHAUL_CONFIG: "other.ts",
      LONGHAUL_AGENTS: "agent.ts",
      LONGHAUL_PORT: "1",
      LONGHAUL_STORE: "sqlite:variable.db",
      LONGHAUL_LIMITS_MESSAGE_PARTS: "2",
    };
    const { wire, url, output } = await spawnServer([], { cwd: path("."), env });

    expect(output.stdout).toContain(`Tasks are kept in ${path("variable.db")}\n`);
    expect(url).not.toMatch(/:1$/);
    expect(artifactText(await wire.send([{ text: "a" }, { text: "b" }]))).toMatch(/^a\s*b$/);
    const deep = JSON.parse(`${"[".repeat(30)}${"]".repeat(30)}`);
    await refusal(wire.send([{ data: deep }]));
    expect(["file.db", "variable.db"].map((each) => existsSync(path(each)))).toEqual([false, true]);
    expect((await runCli(["export"], { cwd: path("."), env })).stderr).toContain("Exported 1 task");
  });

  test("come from the file that --config names, which may hold all the agents", async () => {
    const { serve } = project({ ...files, "other.mjs": config('log: "silent"') });
    const { wire, kill } = await serve(["--config", "other.mjs"]);
    expect(artifactText(await wire.send("go"))).toBe("extra");
    expect((await kill("SIGTERM")).stderr).toBe("");
  });

  test.each([
    [[], "", "at least one agent"],
    [["agent.ts", "--port", "http"], "", "0 to 65535"],
    [["agent.ts", "--port", ""], "", "0 to 65535"],
    [["agent.ts", "--store", "tasks.db"], "", "sqlite:PATH"],
    [["agent.ts", "--retain", "3M"], "", '"5m" (minutes)'],
    [["agent.ts"], "retention: [{ after: 30 }]", 'its unit, such as "30d"'],
    [["agent.ts"], "prot: 80", 'Did you mean "port"?'],
    [["agent.ts"], "agents: {}", '"agents"'],
    [[], 'agents: ["agent.ts"]', "Import each from its file"],
  ])("%j with the config {%s} are refused", async (args, fields, words) => {
    const { failure } = project({ ...files, "longhaul.config.js": `export default {${fields}}` });
    expect(await failure(args)).toContain(words);
  });

  test("come from .env, as Windows saves it, after the environment", async () => {
    const lines = ['\ufeffMY_STORE="sqlite:my tasks.db"', "export LONGHAUL_SECRET=another", ""];
    const { serve, failure, path } = project({
      ...files,
      ".env": lines.join("\r\n"),
      "longhaul.config.ts": config("store: process.env.MY_STORE"),
    });
    await (await serve(undefined, "from the environment")).kill("SIGTERM");
    expect(existsSync(path("my tasks.db"))).toBe(true);
    expect(await failure()).toContain("not the key of this store");
    expect((await runCli(["export"], { cwd: path(".") })).stderr).toContain("Exported 0 tasks");

    writeFileSync(path(".env"), lines.join("\r\n"), "utf16le");
    expect(await failure()).toContain(".env is not UTF-8 text");
  });

  test("with a store from a variable that is not set give no command a local one", async () => {
    const { failure, path } = project({
      ...files,
      "longhaul.config.ts": config("store: process.env.NOT_SET"),
    });
    expect(await failure()).toMatch(/"store".*It is undefined/);
    const { stderr } = await runCli(["import", "agent.ts"], { cwd: path(".") });
    expect(stderr).toMatch(/"store".*It is undefined/);
    expect(existsSync(path(".longhaul"))).toBe(false);
  });

  test("are not taken from one of two files by chance", async () => {
    const { failure } = project({ "longhaul.config.json": "{}", "longhaul.config.mts": "" });
    expect(await failure()).toContain("longhaul.config.mts, longhaul.config.json");
  });

  test.each([
    ["longhaul.config.yaml", "port: 1", "longhaul.config.yaml cannot be read"],
    ["app/longhaul.config.json", "{}", "app/longhaul.config.json is beside an agent"],
    [
      "longhaul.config.ts",
      "export const authenticate = 1; export default {}",
      '"authenticate" by name',
    ],
  ])("are not passed over in silence in %s", async (name, text, words) => {
    const { failure } = project({ "app/agent.ts": agent("echo"), [name]: text });
    expect(await failure(["app/agent.ts"])).toContain(words);
  });

  test("may be promised, as may an agent, and exported by name as well", async () => {
    const { serve } = project({
      "agent.ts": agent("echo")
        .replace("export default", "export default Promise.resolve().then(() =>")
        .replace(/;\s*$/, ")"),
      "longhaul.config.ts":
        'export const store = "memory"; export default Promise.resolve({ store })',
    });
    expect((await serve()).output.stdout).toContain("kept in memory");
  });

  test("a taken port is named", async () => {
    const other = createServer().listen(0, "127.0.0.1");
    onTestFinished(() => void other.close());
    await once(other, "listening");
    const { port } = other.address();
    expect(await project().failure(["agent.ts", "--port", `${port}`])).toContain(
      `Port ${port} on 127.0.0.1 is already in use`,
    );
  });
});

describe("the store", () => {
  // Not by permissions, which do not bind root.
  test.each(["agent.ts/tasks.db", "."])("that cannot be written at %s is named", async (place) => {
    const { failure } = project();
    expect(await failure(["agent.ts", "--store", `sqlite:${place}`])).toContain(
      "Cannot open the store",
    );
  });

  test("has one server at a time, and is free again when that is killed", async () => {
    const { serve, failure } = project();
    const first = await serve();
    expect(await failure()).toContain("in use by another Longhaul server");

    const task = await first.wire.send("go");
    await first.kill();
    expect(await (await serve()).wire.get(task.id)).toEqual(task);
  });

  test("from a newer version is refused and left as it was", async () => {
    const { serve, failure, path } = project();
    await (await serve()).kill("SIGTERM");
    new Sqlite(path(DATABASE)).exec("PRAGMA user_version = 999").close();
    const before = readFileSync(path(DATABASE));

    expect(await failure()).toContain("newer Longhaul");
    expect(readFileSync(path(DATABASE)).equals(before)).toBe(true);
  });

  test.each([
    ["another program's database", (file) => new Sqlite(file).exec("CREATE TABLE t (a)").close()],
    ["not a database", (file) => writeFileSync(file, "notes\n".repeat(100))],
  ])("that is %s is refused and left as it was", async (words, create) => {
    const { failure, path } = project();
    create(path("theirs"));
    const before = readFileSync(path("theirs"));

    expect(await failure(["agent.ts", "--store", "sqlite:theirs"])).toContain(words);
    expect(readFileSync(path("theirs")).equals(before)).toBe(true);
  });
});

describe("the key", () => {
  test("is made for a new store, for its owner's eyes only, and no other will do", async () => {
    const { serve, failure, path } = project();
    const { stdout, stderr } = await (await serve()).kill("SIGTERM");
    const file = path(`${DATABASE}.key`);
    const key = readFileSync(file, "utf8");
    expect([file, path(DATABASE)].map((each) => statSync(each).mode & 0o777)).toEqual([
      0o600, 0o600,
    ]);
    expect(stdout + stderr).not.toContain(key.trim());

    expect(await failure(undefined, "another")).toContain("not the key of this store");
    writeFileSync(file, `"${key.trim()}"`);
    expect(await failure()).toContain("tasks.db.key is not the key of this store");
    rmSync(file);
    expect(await failure()).toContain("is missing");
    expect(existsSync(file)).toBe(false);
    expect((await (await serve(undefined, key)).wire.list()).totalSize).toBe(0);
  });

  test("must be long if it comes from LONGHAUL_SECRET, and is then not written down", async () => {
    const { serve, failure, path } = project();
    expect(await failure(undefined, "changeme")).toContain("at least 16 characters");
    await (await serve(undefined, "from the environment")).kill("SIGTERM");
    expect(existsSync(path(`${DATABASE}.key`))).toBe(false);
  });
});

describe("the process", () => {
  test.each(["SIGTERM", "SIGINT"])(
    "ends cleanly on %s, with its log written, and the next one finishes its task",
    async (signal) => {
      const stubborn = `(task) => task.step("work", async (step) => {
        await step.progress("working");
        await new Promise(() => setInterval(() => {}, 1000));
      })`;
      const { serve } = project({
        "agent.ts": agent("worker", stubborn),
        "fixed.ts": agent("worker", '(task) => task.step("work", () => "done")'),
      });
      const first = await serve();
      const stream = await first.wire.sendStream();
      const { id } = (await stream.next()).task;
      await stream.until((event) => statusText(event.statusUpdate) === "working");

      const { code, stderr } = await first.kill(signal);
      expect(code).toBe(0);
      expect(stateOf((await stream.all()).at(-1))).toBe("WORKING");
      expect(stderr.trim().split("\n").map(JSON.parse)).toMatchObject([
        { level: "info", taskId: id, state: "TASK_STATE_SUBMITTED" },
        { level: "info", taskId: id, state: "TASK_STATE_WORKING" },
      ]);
      const { wire } = await serve(["fixed.ts"]);
      expect(artifactText(await wire.until(id, "COMPLETED"))).toBe("done");
    },
  );

  test.each([
    ["an error", 'new Error("stray")'],
    ["a string", '"stray"'],
  ])("outlives a promise that an agent rejects with %s, and logs it", async (_, reason) => {
    const careless = `() => { Promise.reject(${reason}); }`;
    const { wire, kill } = await project({ "agent.ts": agent("careless", careless) }).serve();
    await wire.send("go");
    await wire.send("go");
    expect(await kill("SIGTERM")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("stray"),
    });
  });

  test("serves on, and still stops, when the reader of its log has gone", async () => {
    const { wire, child, kill } = await project().serve();
    child.stderr.destroy();
    for (const text of ["one", "two"]) expect(artifactText(await wire.send(text))).toBe(text);
    expect((await kill("SIGTERM")).code).toBe(0);
  });

  test("prints commands that work as they stand", async () => {
    const { output } = await project().serve();
    const [, lines] = output.stdout.split("Try, in another terminal:");
    const { stdout } = await caller().paste(`set -e${lines}`);
    expect(stdout).toMatch(/State: COMPLETED\n.* {2}hello\n.*Total: 1\nName: echo\n/s);
  });
});
