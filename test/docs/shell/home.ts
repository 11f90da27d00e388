/** A reader's home folder, with a built clone and a project that has Longhaul installed. */

import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CLI } from "../../support/process.ts";
import { tempDir } from "../../support/temp.ts";
import { ROOT } from "../pages.ts";

const LINKS = {
  "longhaul/dist": "dist",
  "longhaul/examples": "examples",
  "longhaul/test": "test",
  "project/agent.ts": "test/docs/reader/agent.ts",
  "project/support.ts": "test/docs/reader/agent.ts",
  "project/research.ts": "test/docs/reader/research.ts",
  "project/notes.md": "examples/digest/samples/bread.md",
  "project/node_modules/longhaul": ".",
};

const COMMANDS = {
  // What npx does with an installed command, without the cost of starting npm.
  npx: 'exec node_modules/.bin/"$@"',
  longhaul: `exec node "${CLI}" "$@"`,
  // By its real path, a file of the clone finds the packages that it imports.
  jiti: `exec node "${join(ROOT, "node_modules/.bin/jiti")}" "$(realpath "$1")" "\${@:2}"`,
};

export function makeHome() {
  const home = tempDir();
  for (const [link, target] of Object.entries(LINKS)) {
    mkdirSync(dirname(join(home, link)), { recursive: true });
    symlinkSync(join(ROOT, target), join(home, link));
  }

  const bin = join(home, "project/node_modules/.bin");
  mkdirSync(bin);
  for (const [name, script] of Object.entries(COMMANDS)) {
    writeFileSync(join(bin, name), `#!/usr/bin/env bash\n${script}\n`, { mode: 0o755 });
  }

  // The clone is not built again, under the other tests.
  const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  manifest.scripts.build = "true";
  delete manifest.scripts.prepare;
  writeFileSync(join(home, "longhaul/package.json"), JSON.stringify(manifest));
  return { home, bin };
}
