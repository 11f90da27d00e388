import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { hasCode } from "../../client/errors.ts";
import type { Content, Handle, Question } from "../../client/index.ts";
import { explain } from "../../protocol/errors.ts";
import { dataPart, filePart } from "../send/parts.ts";
import { inFlags, isUsageError } from "../session/failure.ts";
import { Interruption, type Session } from "../session/session.ts";

/**
 * Puts an agent's questions to the person at the terminal. The task is still followed meanwhile,
 * so a question that expires, or that someone else answers, is taken off the screen.
 */
export class Interview {
  readonly #session: Session;
  readonly #handle: Handle;
  #open: AbortController | undefined;

  constructor(session: Session, handle: Handle) {
    this.#session = session;
    this.#handle = handle;
  }

  ask(question: Question): void {
    this.#open = new AbortController();
    this.#obtain(question, this.#open.signal).catch((error) => this.#session.stop(error));
  }

  withdraw(): void {
    this.#open?.abort();
  }

  async #obtain(question: Question, withdrawn: AbortSignal): Promise<void> {
    const { screen } = this.#session.output;
    const isSecret = question.needs === "authorization";
    const help = isSecret
      ? "What you type is hidden. If you authorize elsewhere, just wait"
      : "Type an answer, /file PATH or /data JSON";
    screen.write(`${screen.paint("dim", `${help}. Ctrl-C leaves it for later.`)}\n`);

    while (!withdrawn.aborted) {
      screen.status(undefined);
      const line = await this.#readLine(isSecret, withdrawn);
      if (!line?.trim()) continue;

      screen.status("Sending the answer");
      try {
        return await this.#deliver(question, line);
      } catch (error) {
        const isRefusal = hasCode(
          error,
          "INVALID_PARAMS",
          "CONTENT_TYPE_NOT_SUPPORTED",
          "TOO_LARGE",
        );
        // The question closed as the answer was on its way. The task's next event says how.
        const isLate = hasCode(error, "UNSUPPORTED_OPERATION");
        if (!isRefusal && !isLate && !isUsageError(error)) throw error;
        this.#session.output.warn(
          inFlags(explain(error)).replace(/^Invalid message\.parts: t/, "T"),
        );
      }
    }
  }

  async #deliver({ needs, name }: Question, line: string): Promise<void> {
    const { signal, output } = this.#session;
    const options = { signal, question: name };
    if (needs === "input") return this.#handle.reply(await contentOf(line), options);

    const secret = line.trim();
    output.conceal(secret);
    return name ? this.#handle.authorize(secret, options) : this.#handle.reply(secret, options);
  }

  /** Undefined if the question was withdrawn. Rejects if the person leaves. */
  #readLine(isSecret: boolean, withdrawn: AbortSignal): Promise<string | undefined> {
    const { screen } = this.#session.output;
    const prompt = screen.paint("yellow", "> ");
    const output = isSecret ? new Writable({ write: (_, __, done) => done() }) : process.stdout;
    const lines = createInterface({ input: process.stdin, output, prompt, terminal: true });
    if (isSecret) process.stdout.write(prompt);
    lines.prompt();
    // The time that a person takes is not the agent's.
    this.#session.stopClock();

    return new Promise((resolve, reject) => {
      const finish = (settle: () => void, isEchoed: boolean = false): void => {
        withdrawn.removeEventListener("abort", withdraw);
        lines.off("close", leave).close();
        if (!isEchoed) screen.write("\n");
        this.#session.startClock();
        settle();
      };
      const withdraw = (): void => finish(() => resolve(undefined));
      const leave = (): void => finish(() => reject(new Interruption()));

      withdrawn.addEventListener("abort", withdraw);
      lines.once("line", (line) => finish(() => resolve(line), !isSecret));
      lines.once("SIGINT", () => finish(() => reject(new Interruption("SIGINT"))));
      lines.once("close", leave);
    });
  }
}

async function contentOf(line: string): Promise<Content> {
  const [, kind, value] = /^\/(file|data)\s+(\S.*)$/s.exec(line) ?? [];
  if (!value) return line;
  return kind === "file" ? filePart(value) : dataPart(value);
}
