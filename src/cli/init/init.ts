import { existsSync, lstatSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { LonghaulError } from "../../protocol/errors.ts";
import { commandLine, shellLine } from "../invocation.ts";
import { CODE, SETTINGS } from "./starter.ts";

export function addInit(program: Command): void {
  program
    .command("init")
    .description("write an agent and its test to start from; no file is overwritten")
    .argument("[folder]", "where to write them", ".")
    .action(run);
}

function run(folder: string): void {
  const hint = `Nothing was written. Name a new folder, as in: ${commandLine("init", "my-agent")}`;
  if (existsSync(folder) && !statSync(folder).isDirectory()) {
    throw new LonghaulError("FILE_EXISTS", `${folder} is not a folder`, { hint });
  }

  // A link counts even if it leads nowhere.
  const isTaken = (name: string): boolean =>
    lstatSync(join(folder, name), { throwIfNoEntry: false }) !== undefined;

  const taken = Object.keys(CODE).find(isTaken);
  if (taken) {
    throw new LonghaulError("FILE_EXISTS", `${join(folder, taken)} already exists`, { hint });
  }

  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries({ ...CODE, ...SETTINGS })) {
    const isKept = isTaken(name);
    if (!isKept) writeFileSync(join(folder, name), content, { flag: "wx" });
    console.log(`${isKept ? "Kept " : "Wrote"} ${join(folder, name)}`);
  }

  const ignored = join(folder, ".gitignore");
  if (!existsSync(ignored) || !readFileSync(ignored, "utf8").includes(".longhaul")) {
    console.log("\nAdd .longhaul/ to .gitignore: it will hold the tasks and their key.");
  }
  console.log(["\nNext:", ...nextSteps(folder)].join("\n  "));
}

function nextSteps(folder: string): string[] {
  const { resolve: find } = createRequire(resolve(folder, "agent.ts"));
  const lacks = (name: string): boolean =>
    !find.paths(name)?.some((modules) => existsSync(join(modules, name)));
  // By its path: Longhaul is not on npm, so there the name could be anyone's.
  const thisCopy = fileURLToPath(new URL("../../..", import.meta.url));
  // An installed copy cannot be installed from, because npm would try to build it.
  const source = existsSync(join(thisCopy, "src")) ? thisCopy : "LONGHAUL_TARBALL_OR_GIT_URL";

  return [
    resolve(folder) !== process.cwd() && shellLine("cd", folder),
    lacks("longhaul") && shellLine("npm", "install", source),
    lacks("jiti") && "npm install --save-dev jiti @types/node",
    "npx jiti agent.test.ts",
    "npx longhaul serve agent.ts --watch",
  ].filter((step) => step !== false);
}
