import { constants } from "node:os";
import type { Command } from "commander";
import { after } from "../../client/time.ts";
import { describeDuration } from "../../protocol/duration.ts";
import { LonghaulError } from "../../protocol/errors.ts";
import { commandLine } from "../invocation.ts";
import { Output } from "../output/output.ts";
import { Connection } from "./connection.ts";
import type { Flags } from "./flags.ts";
import { SECRET_FLAGS } from "./settings.ts";

/** The flags that a later command needs, to reach the agent in the same way. */
const CARRIED_FLAGS: readonly string[] = [
  "--config",
  "--transport",
  "--a2a-version",
  "--insecure",
  "--interface-url",
  "--trust-origin",
  "--max-bytes",
];

/** The user stopped the command. It is no failure, and the agent is told nothing. */
export class Interruption extends LonghaulError {
  readonly exitCode: number;
  /** The task has been printed as it stands, so there is nothing more to say. */
  isReported: boolean = false;

  /** With no signal, the user has closed the input instead of answering a question. */
  constructor(signal?: NodeJS.Signals) {
    super("INTERRUPTED", "Interrupted");
    this.exitCode = signal ? 128 + constants.signals[signal] : 0;
  }
}

/** One run of a command that calls an agent. */
export class Session<Own = unknown> {
  readonly flags: Flags & Own;
  readonly output: Output;
  readonly connection: Connection;
  /** Aborts with an `Interruption`, or with TIMEOUT. Pass it to everything that waits. */
  readonly signal: AbortSignal;
  readonly #command: Command;
  readonly #stopper: AbortController = new AbortController();
  #stopClock: (() => void) | undefined;

  constructor(command: Command) {
    this.#command = command;
    this.flags = command.opts() as Flags & Own;
    this.signal = this.#stopper.signal;
    this.output = new Output(this.flags);
    this.connection = new Connection(this.flags, this.output, this.signal);
  }

  stop(reason: unknown): void {
    this.#stopper.abort(reason);
  }

  /** Gives `--timeout` its full time from now. */
  startClock(): void {
    this.stopClock();
    const { timeout } = this.flags;
    if (timeout === undefined) return;
    const expiry = new LonghaulError("TIMEOUT", `Gave up after ${describeDuration(timeout)}`, {
      hint: "Allow longer with --timeout",
    });
    this.#stopClock = after(timeout, () => this.stop(expiry));
  }

  stopClock(): void {
    this.#stopClock?.();
  }

  /** The flag was typed, as opposed to set in the environment or a file. */
  isTyped(name: string): boolean {
    return this.#command.getOptionValueSource(name) === "cli";
  }

  /** A command to paste, for the same agent. Credentials are named, and never repeated. */
  commandFor(name: string, ...args: string[]): string {
    const typed = this.#command.options.filter((each) => this.isTyped(each.attributeName()));
    const carried = typed.flatMap((option) => {
      const long = option.long as string;
      if (!CARRIED_FLAGS.includes(long)) return [];
      const values = [this.#command.getOptionValue(option.attributeName())].flat();
      return values.flatMap((value) => (value === true ? long : [long, `${value}`]));
    });

    const line = commandLine(
      ...name.split(" "),
      "-a",
      this.connection.reference,
      ...carried,
      ...args,
    );
    const secrets = SECRET_FLAGS.filter((flag) => typed.some(({ long }) => long === flag));
    return secrets.length > 0 ? `${line} # with the same ${secrets.join(" and ")}` : line;
  }

  /** As `commandFor`, for a command whose argument is a task's id, which may begin with a dash. */
  taskCommand(name: string, id: string): string {
    return this.commandFor(`task ${name}`, ...(id.startsWith("-") ? ["--", id] : [id]));
  }
}
