import { type Command, Option } from "commander";
import { runServer, type ServerFlags, withServerFlags } from "./server-flags.ts";

type Flags = ServerFlags & { watch?: boolean; watched?: boolean };

export function addServe(program: Command): void {
  withServerFlags(program.command("serve"))
    .description("serve agents over A2A")
    .argument("[files...]", ".ts, .js or .mjs files that each default-export an agent")
    .option("--watch", "reload when an agent, the options file or what they import is saved")
    .addOption(new Option("--watched", "this process was started by --watch").hideHelp())
    .action(run);
}

async function run(files: string[], { watch, watched, ...flags }: Flags): Promise<void> {
  if (watched) return (await import("./watch/version.ts")).serveVersion(files, flags);
  if (!watch) return runServer(files, flags);

  const { Reloader } = await import("./watch/reloader.ts");
  return new Reloader(flags.config ? [...files, flags.config] : files).run();
}
