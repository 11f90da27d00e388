import { REDACTED } from "../../protocol/errors.ts";
import { oneLine, printable, printableJson } from "./printable.ts";
import { Screen, type Style } from "./screen.ts";

export interface OutputFlags {
  output?: "text" | "json";
  stream?: boolean;
  verbose?: boolean;
  plain?: boolean;
}

/** Masking a shorter value wherever it occurs would garble the text, and give the value away. */
const SHORTEST_SECRET: number = 6;
const INDENT: string = "  ";

/**
 * What a command prints: its result on standard output, as fields and blocks or as JSON, and all
 * else on standard error. Give it text as the agent sent it; it takes out the terminal escapes.
 */
export class Output {
  readonly isJson: boolean;
  readonly isVerbose: boolean;
  readonly screen: Screen;
  readonly #isLines: boolean;
  readonly #secrets: Set<string> = new Set();
  #block: { isAtLineStart: boolean } | undefined;

  constructor({ output, stream = false, verbose = false, plain }: OutputFlags) {
    this.isJson = output === "json";
    this.isVerbose = verbose;
    this.#isLines = stream;
    const isTerminal = process.stdout.isTTY === true && process.env.TERM !== "dumb";
    this.screen = new Screen(isTerminal && !this.isJson && !plain);
  }

  /** A command's result: `value` under `-o json`, and otherwise what `asText` prints. */
  result(value: unknown, asText: () => void): void {
    if (this.isJson) this.json(value);
    else asText();
  }

  json(value: unknown): void {
    this.screen.write(`${printableJson(value, this.#isLines ? undefined : 2)}\n`);
  }

  /** Prints nothing for a value that is undefined. */
  field(label: string, value: string | number | undefined, style?: Style): void {
    if (value === undefined) return;
    this.closeBlock();
    const text = oneLine(`${value}`);
    this.screen.write(`${this.#label(label)} ${style ? this.screen.paint(style, text) : text}\n`);
  }

  block(label: string, content: string): void {
    this.openBlock(label);
    this.append(content);
    this.closeBlock();
  }

  /** Begins a block whose content comes a piece at a time. Whatever is printed next closes it. */
  openBlock(label: string): void {
    this.closeBlock();
    this.screen.write(`${this.#label(label)}\n`);
    this.#block = { isAtLineStart: true };
  }

  get isInBlock(): boolean {
    return this.#block !== undefined;
  }

  /** Every line is indented, empty ones too, so no content can end its block or pass for a field. */
  append(content: string): void {
    const text = printable(content);
    if (!text || !this.#block) return;
    const lead = this.#block.isAtLineStart ? INDENT : "";
    this.screen.write(lead + text.replace(/\n(?!$)/g, `\n${INDENT}`));
    this.#block.isAtLineStart = text.endsWith("\n");
  }

  closeBlock(): void {
    if (!this.#block) return;
    this.#block = undefined;
    this.gap();
  }

  /** An empty line, as between the items of a list. */
  gap(): void {
    this.screen.endLine();
    this.screen.write("\n");
  }

  /** From now on, this value is masked in every note and error. */
  conceal(secret: string | undefined): void {
    if (secret && secret.length >= SHORTEST_SECRET) this.#secrets.add(secret);
  }

  redact(text: string): string {
    let masked = text;
    for (const secret of this.#secrets) masked = masked.replaceAll(secret, REDACTED);
    return masked;
  }

  /** A line on standard error. */
  note(label: string, text: string, style: Style = "dim"): void {
    const shown = process.stderr.isTTY ? this.screen.paint(style, `${label}:`) : `${label}:`;
    this.screen.writeError(`${shown} ${oneLine(this.redact(text))}`);
  }

  warn(text: string): void {
    this.note("Warning", text, "yellow");
  }

  #label(label: string): string {
    return this.screen.paint("dim", `${label}:`);
  }
}
