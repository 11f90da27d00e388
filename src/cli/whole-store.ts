/** What backup, export and import share. */

import { Console } from "node:console";
import type { Command } from "commander";
import type { Contents, LastingLocation } from "../archive/database.ts";
import { LonghaulError } from "../protocol/errors.ts";
import { DEFAULT_STORE, parseLocation } from "../store/location.ts";
import { loadEnvFile } from "./env-file.ts";

export interface StoreFlags {
  store?: string;
  config?: string;
}

/** A command that works on a whole store: backup, export or import. */
export function storeCommand(program: Command, name: string): Command {
  return program
    .command(name)
    .option(
      "--store <url>",
      `the store (default: LONGHAUL_STORE, the options file's, or ${DEFAULT_STORE})`,
    )
    .option("--config <file>", "options file (default: longhaul.config.ts, if there is one)");
}

/** A store's URL in place of a file would be repeated in messages, password and all. */
export function fileName(text: string): string {
  if (text.trim() && !/^\s*(sqlite:|postgres(ql)?:)/i.test(text)) return text;
  throw new LonghaulError("INVALID_OPTION", "The argument must be the name of a file", {
    hint: "Give the store with --store",
  });
}

/** The store that `serve` would use. With `--store` alone, none of the user's code is run. */
export async function chosenStore(
  flags: StoreFlags,
): Promise<{ location: LastingLocation; secret: string | undefined }> {
  // What an options file prints must not end up in an export.
  globalThis.console = new Console(process.stderr);
  const { check } = await import("../agent/options.ts");
  const { safeguards } = await import("../server/safeguards.ts");
  const { readEnvironment } = await import("./environment.ts");

  await loadEnvFile();
  const configFile = flags.config ?? readEnvironment(process.env).configFile;
  const config =
    flags.store === undefined || flags.config
      ? await new (await import("./load.ts")).Loader().config(configFile)
      : {};
  const { store, secret } = readEnvironment(process.env).options;
  const named = flags.store ?? store;
  if (named === undefined && "store" in config) {
    check(safeguards, { store: config.store }, "the options file");
  }

  const location = parseLocation(named ?? config.store ?? DEFAULT_STORE);
  // With no secret from here, LONGHAUL_SECRET is used, and named in messages.
  if (location.kind !== "memory") return { location, secret: secret ? undefined : config.secret };
  throw new LonghaulError("INVALID_STORE", "A store in memory exists only inside its server", {
    hint: "Use --store sqlite:PATH or postgres://…",
  });
}

/** The exit is forced because an options file may have left a connection or a timer open. */
export function finish(did: string, contents: Contents, where: string, key: string): void {
  const { tasks, filesInS3 } = contents;
  const lines = [`${did} ${tasks} ${tasks === 1 ? "task" : "tasks"} ${where}. ${key}.`];
  if (filesInS3 > 0) {
    lines.push(`Files in S3 (${filesInS3}) were not copied: serve with the same files.s3 option.`);
  }
  process.stderr.write(`${lines.join("\n")}\n`, () => process.exit(0));
}
