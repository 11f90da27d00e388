/** This program's name and version, and commands that can be pasted into a shell. */

import { createRequire } from "node:module";
import { basename, delimiter, dirname, relative } from "node:path";
import type { Command } from "commander";

export function withVersion(command: Command): Command {
  const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
  return command.version(version, "-v, --version", "print the version");
}

/** A whole command line. Each word stays one word, whoever chose it. */
export function commandLine(...words: string[]): string {
  return shellLine(...programWords(), ...words);
}

export function shellLine(...words: string[]): string {
  return words.map(quoted).join(" ");
}

/** How to run this copy again. In a clone, `longhaul` is on nobody's PATH. */
function programWords(): string[] {
  const script = process.argv[1] as string;
  const { npm_command: npmCommand, INIT_CWD: typedIn, PATH: path = "" } = process.env;
  if (basename(script) === "longhaul") {
    if (npmCommand) return ["npx", "longhaul"];
    if (path.split(delimiter).includes(dirname(script))) return ["longhaul"];
  }

  const near = relative((npmCommand !== "exec" && typedIn) || process.cwd(), script);
  return ["node", near.startsWith("..") ? script : near];
}

function quoted(word: string): string {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
