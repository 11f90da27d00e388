import { statSync } from "node:fs";
import { parse } from "dotenv";
import { readText } from "./user-file.ts";

export const ENV_FILE: string = ".env";

/** A Python environment is often a folder named `.env`. */
export function isEnvFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

/** Not Node's own parser, which in Node 20 loses the variable below an indented comment. */
export async function readEnvFile(path: string): Promise<NodeJS.Dict<string>> {
  return parse(await readText(path, "The settings file"));
}

/** Sets the variables of the working directory's file, other than those that are set already. */
export async function loadEnvFile(): Promise<void> {
  if (!isEnvFile(ENV_FILE)) return;
  for (const [name, value] of Object.entries(await readEnvFile(ENV_FILE))) {
    process.env[name] ??= value;
  }
}
