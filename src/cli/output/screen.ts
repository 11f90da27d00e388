import { styleText } from "node:util";
import { oneLine } from "./printable.ts";

export type Style = "bold" | "dim" | "green" | "yellow" | "red" | "cyan";

const SPINNER: string = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS: number = 100;
/** A line of streamed text is broken for news only once the text has stalled this long. */
const STALLED_MS: number = 1000;

const ERASE_LINE: string = "\r\x1b[K";
/** A status that wrapped could not be erased, and only the terminal knows how wide a glyph is. */
const unwrapped = (line: string): string => `\x1b[?7l${line}\x1b[?7h`;

/** Standard output and error. On a terminal, it keeps a line of status below what is written. */
export class Screen {
  readonly isLive: boolean;
  readonly #hasColours: boolean;
  readonly #start: number = performance.now();
  #status: string | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isDrawn: boolean = false;
  #isMidLine: boolean = false;
  #hasNews: boolean = false;
  #writtenAt: number = 0;
  /** The first half of a surrogate pair, which cannot be encoded until the next chunk comes. */
  #held: string = "";

  constructor(isLive: boolean) {
    this.isLive = isLive;
    this.#hasColours = isLive && process.stdout.hasColors();
  }

  paint(style: Style, text: string): string {
    return this.#hasColours ? styleText(style, text) : text;
  }

  /** `text` must be printable already. */
  write(text: string): void {
    if (!text) return;
    this.#erase();
    const whole = this.#held + text;
    this.#held = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
    process.stdout.write(whole.slice(0, whole.length - this.#held.length));
    this.#isMidLine = !text.endsWith("\n");
    this.#writtenAt = performance.now();
    this.#hasNews = false;
  }

  endLine(): void {
    if (this.#isMidLine) this.write("\n");
  }

  writeError(line: string): void {
    if (this.isLive) this.endLine();
    this.#erase();
    process.stderr.write(`${line}\n`);
  }

  /** Undefined takes the line away. It is never shown through a pipe. */
  status(text: string | undefined): void {
    if (!this.isLive || text === this.#status) return;
    this.#status = text;
    this.#hasNews = true;
    if (text === undefined) {
      clearInterval(this.#timer);
      this.#timer = undefined;
      this.#erase();
    } else {
      this.#timer ??= setInterval(() => this.#draw(), FRAME_MS).unref();
    }
  }

  #draw(): void {
    const now = performance.now();
    if (this.#hasNews && now - this.#writtenAt > STALLED_MS) this.endLine();
    if (this.#isMidLine) return;

    const elapsed = now - this.#start;
    const spinner = SPINNER[Math.floor(elapsed / FRAME_MS) % SPINNER.length] as string;
    const text = oneLine((this.#status as string).slice(0, 500));
    const line = `${this.paint("cyan", spinner)} ${this.paint("dim", clock(elapsed))} ${text}`;
    process.stdout.write(ERASE_LINE + unwrapped(line));
    this.#isDrawn = true;
  }

  #erase(): void {
    if (this.#isDrawn) process.stdout.write(ERASE_LINE);
    this.#isDrawn = false;
  }
}

function clock(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  return `${Math.floor(seconds / 60)}:${`${seconds % 60}`.padStart(2, "0")}`;
}
