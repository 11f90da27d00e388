/** A reader's project, with Longhaul installed and each sample as a file. */

import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { fillIn, ROOT } from "./pages.ts";

const PACKAGES = ["@a2a-js", "@types", "zod"];
const BODY_OF_RUN = /^(const .* = )?await task\./m;
const IMPORTS = /^(import .*\n)*/;
const ORIGIN = /\b\w+:\/\/[^/\s"'`]+/g;

/** A sample that begins with `task` at hand is the body of an agent's `run`. */
function moduleOf(code) {
  if (!BODY_OF_RUN.test(code)) return code;
  const opening = 'export async function run(task: import("longhaul").TaskContext) {';
  return `${code.replace(IMPORTS, `$&${opening}`)}}\n`;
}

export class Project {
  constructor(folder) {
    this.folder = folder;
    cpSync(new URL("reader", import.meta.url), folder, { recursive: true });
    mkdirSync(join(folder, "node_modules"));
    symlinkSync(ROOT, join(folder, "node_modules/longhaul"));
    for (const name of PACKAGES) {
      symlinkSync(join(ROOT, "node_modules", name), join(folder, "node_modules", name));
    }

    const compilerOptions = { noEmit: true, declaration: false, rootDir: "." };
    const tsconfig = { extends: join(ROOT, "tsconfig.json"), compilerOptions, include: ["*.ts"] };
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(tsconfig));
    writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
  }

  /** Gives the file's path. */
  write({ name, code }, extension = "ts") {
    const file = join(this.folder, `${name.replace(/\W+/g, "-")}.${extension}`);
    writeFileSync(file, moduleOf(code));
    return file;
  }

  /**
   * Runs a sample, and gives its exports and the variables named in `keep`. `given` has the
   * reader's own names that it uses. Every address in it must be one that `replace` turns into a
   * server of the test's, or one that is `neverCalled`.
   */
  run({ name, code }, { given = {}, replace = {}, neverCalled = [], keep = [] } = {}) {
    const unreplaced = Object.keys(replace).reduce((text, old) => text.replaceAll(old, ""), code);
    expect(unreplaced.match(ORIGIN) ?? []).toEqual(neverCalled);

    code = fillIn(code, replace);
    for (const [global, value] of Object.entries(given)) vi.stubGlobal(global, value);
    if (keep.length > 0) code += `export { ${keep} };\n`;
    // Another extension, so that the compiler sees only what the page has.
    return import(this.write({ name, code }, "mts"));
  }
}
