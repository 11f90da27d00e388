// Installs and builds what the benchmark needs, then runs it. Plain JavaScript, because on a fresh
// clone there is nothing yet that could load TypeScript.

import { execSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";

const bench = import.meta.dirname;
const root = join(bench, "..");

// npm's output goes to standard error, so that standard output is only the tables.
const npm = (command, cwd) => execSync(`npm ${command}`, { cwd, stdio: ["ignore", 2, 2] });
const modified = (...path) => statSync(join(...path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (!modified(root, "node_modules")) npm("ci", root);
if (modified(bench, "node_modules/.package-lock.json") < modified(bench, "package-lock.json")) {
  npm("ci", bench);
}
npm("run --silent build", root);

const { createJiti } = await import("jiti");
await createJiti(import.meta.url).import("./main.ts");
