/**
 * The frame of a command that calls an agent: flags, settings, Ctrl-C, errors and exit codes.
 *
 * @example
 * taskCommand(task, "retry").action(
 *   inSession(async ({ connection, output, signal }, id) => {
 *     const agent = await connection.connect();
 *     const task = await agent.getTask(id, { signal });
 *     output.result(task, () => printTask(output, task));
 *   }),
 * );
 */

import type { Command, Option } from "commander";
import { withVersion } from "../invocation.ts";
import { reportFailure } from "./failure.ts";
import { connectionFlags, outputFlags, word } from "./flags.ts";
import { Interruption, Session } from "./session.ts";
import { applySettings } from "./settings.ts";

export function agentCommand(parent: Command, name: string, own: Option[] = []): Command {
  const command = parent.command(name);
  for (const option of own) command.addOption(option);
  for (const option of connectionFlags()) command.addOption(option.helpGroup("Connection:"));
  for (const option of outputFlags()) command.addOption(option.helpGroup("Output:"));
  return withVersion(command);
}

/** An `agentCommand` whose first argument is a task's id. */
export function taskCommand(parent: Command, name: string, own: Option[] = []): Command {
  const readId = (text: string): string => word(text, "The task's id");
  return agentCommand(parent, name, own).argument("<task-id>", "the task", readId);
}

/** The action for an `agentCommand`. `run` is given the session, then the command's arguments. */
export function inSession<Own, Args extends unknown[]>(
  run: (session: Session<Own>, ...args: Args) => Promise<void>,
): (this: Command) => Promise<void> {
  return async function (this: Command): Promise<void> {
    await applySettings(this);
    const session = new Session<Own>(this);

    // Once only: a second Ctrl-C ends the process, whatever it is doing.
    for (const signal of ["SIGINT", "SIGTERM"] as const) {
      process.once(signal, () => session.stop(new Interruption(signal)));
    }
    // The reader of a pipe has had enough, as `head` does.
    process.stdout.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE") session.output.note("Error", error.message);
      process.exit(error.code === "EPIPE" ? new Interruption("SIGPIPE").exitCode : 1);
    });

    session.startClock();
    const exitCode = await outcomeOf(session, () => run(session, ...(this.processedArgs as Args)));
    // The exit is forced, because a stream or standard input may still be open.
    process.stderr.write("", () => process.stdout.write("", () => process.exit(exitCode)));
  };
}

async function outcomeOf(
  { output, connection }: Session,
  run: () => Promise<void>,
): Promise<number> {
  output.screen.status("Waiting for the agent");
  try {
    await run().finally(() => output.screen.status(undefined));
    return 0;
  } catch (error) {
    if (!(error instanceof Interruption)) return reportFailure(output, connection.classify(error));
    if (!error.isReported) reportFailure(output, error);
    return error.exitCode;
  }
}
