/** Filling in the flags that were not given, from the environment and from `.env` files (§8.3). */

import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Command, Option } from "commander";
import { parse } from "dotenv";
import { ENV_FILE, isEnvFile, readEnvFile } from "../env-file.ts";
import { readSwitch } from "../switch.ts";
import { usageError } from "./failure.ts";
import { isSameAgent } from "./reference.ts";

/** These may hold credentials. */
export const SECRET_FLAGS: readonly string[] = ["--bearer", "--api-key", "--svc-param"];

interface Source {
  name: string;
  values: Readonly<Record<string, string | undefined>>;
  isFile?: boolean;
}

export function variableOf(option: Option): string {
  return `A2ACLI_${option.name().toUpperCase().replaceAll("-", "_")}`;
}

export function settingsOf(command: Command): Option[] {
  return command.options.filter((option) => "isSetting" in option);
}

/** Afterwards, `getOptionValueSource` gives "cli", "environment", a file's path, or nothing. */
export async function applySettings(command: Command): Promise<void> {
  const unset = (): Option[] =>
    settingsOf(command).filter((each) => !command.getOptionValueSource(each.attributeName()));

  const apply = ({ name, values, isFile }: Source): void => {
    // A file that names an agent holds the credentials for that agent, and for no other.
    const [own, chosen] = [values.A2ACLI_AGENT_CARD, command.getOptionValue("agentCard")];
    const isForAnother = isFile && own && chosen && !isSameAgent(own, chosen);

    for (const option of unset()) {
      const text = values[variableOf(option)];
      if (!text || (isForAnother && SECRET_FLAGS.includes(option.long as string))) continue;
      command.setOptionValueWithSource(option.attributeName(), read(option, text, name), name);
    }
  };

  apply({ name: "environment", values: process.env });
  const named: string | undefined = command.getOptionValue("config");
  const local = named ?? nearestFile(process.cwd());
  const global = join(homedir(), ".config", "a2a-cli", ENV_FILE);
  for (const path of [local, isEnvFile(global) ? global : undefined]) {
    if (path === undefined) continue;
    const values = await (path === named ? readEnvFile(path) : readFound(path));
    apply({ name: path, values, isFile: true });
  }
}

/** A file that was only found may be another program's, in any encoding. */
async function readFound(path: string): Promise<Source["values"]> {
  const bytes = await readFile(path).catch(({ message }: Error) => {
    throw usageError(`A settings file cannot be read: ${message}`, "Name another with --config");
  });
  return parse(bytes);
}

function read(option: Option, text: string, source: string): unknown {
  try {
    return option.isBoolean() ? yesOrNo(text) : (option.parseArg?.(text, undefined) ?? text);
  } catch (error) {
    const { message, hint } = error as { message: string; hint?: string };
    throw usageError(`${message} (${variableOf(option)}, from ${source})`, hint);
  }
}

function yesOrNo(text: string): boolean {
  const isOn = readSwitch(text);
  if (isOn !== undefined) return isOn;
  throw usageError(`A switch is ${JSON.stringify(text)}`, "Use true or false");
}

function nearestFile(folder: string): string | undefined {
  const path = join(folder, ENV_FILE);
  if (isEnvFile(path)) return path;
  return dirname(folder) === folder ? undefined : nearestFile(dirname(folder));
}
