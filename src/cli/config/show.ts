import type { Command, Option } from "commander";
import { REDACTED } from "../../protocol/errors.ts";
import { sendSettings } from "../send/send.ts";
import { agentCommand, inSession } from "../session/command.ts";
import type { Session } from "../session/session.ts";
import { SECRET_FLAGS, settingsOf, variableOf } from "../session/settings.ts";

interface Setting {
  value: string | null;
  source: string;
}

export function addConfig(program: Command): void {
  const config = program.command("config").description("see the client commands' settings");
  const command: Command = agentCommand(config, "show", sendSettings())
    .description("show each setting's value, and where it comes from")
    .action(inSession((session) => run(session, command)));
}

async function run({ output }: Session, command: Command): Promise<void> {
  const settings = settingsOf(command).map((each): [string, Setting] => [
    variableOf(each),
    settingOf(command, each),
  ]);

  output.result(Object.fromEntries(settings), () => {
    for (const [name, { value, source }] of settings) {
      output.field(name, `${value ?? "not set"} (${source})`);
    }
  });
}

function settingOf(command: Command, option: Option): Setting {
  const value: unknown = command.getOptionValue(option.attributeName());
  const source = command.getOptionValueSource(option.attributeName());
  if (!source) {
    return { value: /\(default: (.+)\)/.exec(option.description)?.[1] ?? null, source: "default" };
  }

  const unit = option.flags.endsWith("<duration>") ? "ms" : "";
  const text = typeof value === "string" ? value : JSON.stringify(value) + unit;
  const isSecret = SECRET_FLAGS.includes(option.long as string);
  return {
    value: isSecret ? REDACTED : text.replace(/[^/]*:[^/]*@/, `${REDACTED}@`),
    source: source === "cli" ? "flag" : source,
  };
}
