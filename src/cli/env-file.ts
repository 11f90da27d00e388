import { statSync } from "node:fs";
import { parseEnv } from "node:util";
import { usageError } from "./session/failure.ts";
import { readText } from "./user-file.ts";

export const ENV_FILE: string = ".env";

/** A Python environment is often a folder named `.env`. */
export function isEnvFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

/** Node 20 would make an indent, even that of a comment or an empty line, part of the next name. */
export function variablesIn(text: string): NodeJS.Dict<string> {
  const unindented = text.replace(/^[ \t]+(?=#|$|(export +)?\w+ *=)/gm, "");
  return parseEnv(`${unindented.replace(/\r\n?/g, "\n")}\n`) as NodeJS.Dict<string>;
}

export async function readEnvFile(path: string): Promise<NodeJS.Dict<string>> {
  const variables = variablesIn(await readText(path, "The settings file"));
  // Only the last word is shown: the rest may be a secret that was wrapped onto its own line.
  const lost = Object.keys(variables).find((name) => /\s/.test(name));
  if (!lost) return variables;
  const name = lost.trim().split(/\s/).at(-1);
  throw usageError(
    `${path} cannot be read at or just above ${name}`,
    "Write each line as NAME=value",
  );
}

/** Sets the variables of the working directory's file, other than those that are set already. */
export async function loadEnvFile(): Promise<void> {
  if (!isEnvFile(ENV_FILE)) return;
  for (const [name, value] of Object.entries(await readEnvFile(ENV_FILE))) {
    process.env[name] ??= value;
  }
}
