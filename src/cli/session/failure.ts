/** Errors as the A2A CLI specification names them, and their exit codes (§11.4, §11.6). */

import { CommanderError } from "commander";
import { RemoteError } from "../../client/errors.ts";
import { LonghaulError, ProtocolError } from "../../protocol/errors.ts";
import { commandLine } from "../invocation.ts";
import { Output } from "../output/output.ts";

const USAGE: [string, number] = ["A2ACLI_ERR_USAGE", 2];
const UNREACHABLE: [string, number] = ["A2ACLI_ERR_UNREACHABLE", 3];
const AUTH_FAILED: [string, number] = ["A2ACLI_ERR_AUTH_FAILED", 4];

/** For each of our codes, its name in the specification and its exit code. */
const NAMES: Readonly<Record<string, [string, number]>> = {
  USAGE,
  INVALID_OPTION: USAGE,
  INVALID_ADDRESS: USAGE,
  CARD_NOT_FOUND: ["A2ACLI_ERR_CARD_NOT_FOUND", 3],
  CARD_INVALID: ["A2ACLI_ERR_CARD_INVALID", 1],
  UNREACHABLE,
  UNAVAILABLE: UNREACHABLE,
  UNTRUSTED_CERTIFICATE: UNREACHABLE,
  CONNECTION_LOST: UNREACHABLE,
  NO_RESPONSE: UNREACHABLE,
  CREDENTIALS_MISSING: ["A2ACLI_ERR_CREDENTIALS_MISSING", 4],
  UNAUTHENTICATED: AUTH_FAILED,
  FORBIDDEN: AUTH_FAILED,
  OPERATOR_REFUSED: AUTH_FAILED,
  TIMEOUT: ["A2ACLI_ERR_TIMEOUT", 5],
  PARSE_ERROR: ["JSONParseError", 1],
  INVALID_RESPONSE: ["InvalidAgentResponseError", 1],
  VERSION_MISMATCH: ["VersionNotSupportedError", 1],
  TOO_LARGE: ["LONGHAUL_ERR_TOO_LARGE", 1],
  OVERLOADED: ["LONGHAUL_ERR_OVERLOADED", 1],
};

/** The client's hints name its options. Here, those are flags. */
const FLAGS: Readonly<Record<string, string>> = {
  trustedOrigins: "--trust-origin",
  interfaceUrl: "--interface-url",
  anyOrigin: "--any-origin",
  maxEventBytes: "--max-bytes",
  maxTaskBytes: "--max-bytes",
  "set resend": "use --resend",
  "the messageId": "--message-id",
};

export function inFlags(text: string): string {
  return text.replace(new RegExp(Object.keys(FLAGS).join("|"), "g"), (name) => `${FLAGS[name]}`);
}

export function usageError(problem: string, hint?: string): LonghaulError {
  return new LonghaulError("USAGE", problem, { hint });
}

export function isUsageError(error: unknown): error is Error {
  return error instanceof CommanderError || (error as Partial<LonghaulError>)?.code === "USAGE";
}

/** The same error, with one more thing to try. */
export function withHint(error: unknown, more: string): unknown {
  if (!(error instanceof LonghaulError)) return error;
  return Object.assign(error, { hint: error.hint ? `${error.hint}. ${more}` : more });
}

/** Prints the error, and gives the exit code. */
export function reportFailure(output: Output, error: unknown): number {
  const [code, exitCode] = nameOf(error);
  const message = output.redact(error instanceof Error ? error.message : String(error));
  const advice = error instanceof LonghaulError ? error.hint : undefined;
  const hint = advice ? output.redact(inFlags(advice)) : null;
  const a2aCode = error instanceof RemoteError ? (error.rpcCode ?? error.status ?? null) : null;

  output.result({ error: { code, message, hint, a2aCode } }, () => {
    output.closeBlock();
    output.note("Error", message, "red");
    output.note("Code", code);
    if (hint) output.note("Hint", hint);
  });
  return exitCode;
}

/** For a command line that could not be parsed, so the format that it asks for is read by hand. */
export function refuseUsage(error: Error): number {
  const args = process.argv.slice(2);
  const asked = /(?:^|\0)(?:-o\0?|--output[\0=])(json|text)(?:\0|$)/i.exec(args.join("\0"))?.[1];
  const isJson = (asked ?? process.env.A2ACLI_OUTPUT)?.toLowerCase() === "json";
  const output = new Output({
    output: isJson ? "json" : "text",
    stream: args.includes("--stream"),
  });
  if (!(error instanceof CommanderError)) return reportFailure(output, error);

  const problem = problemIn(error).replace(/^./, (first) => first.toUpperCase());
  const named = args.slice(0, 3).join(" ").split(/ -|^-/)[0] as string;
  const command = /^(task push-config|task|card|config) [a-z-]+|^[a-z]+/.exec(named)?.[0] ?? "";
  const words = command.split(" ").filter((word) => word && !problem.includes(`'${word}'`));
  return reportFailure(output, usageError(problem, `See ${commandLine(...words, "--help")}`));
}

/** The value of a misspelt option is left out: it may be a token, or a URL with a password. */
export function problemIn({ message }: CommanderError): string {
  return message.replace(/^error: /, "").replace(/(option '[^=']*)=.*'/s, "$1'");
}

function nameOf(error: unknown): [string, number] {
  if (!(error instanceof LonghaulError)) return ["A2ACLI_ERR_INTERNAL", 1];
  // The client refused the request itself, before sending it.
  if (error.code === "INVALID_PARAMS" && !(error instanceof RemoteError)) return USAGE;

  const pascal = error.code.toLowerCase().replace(/(?:^|_)(.)/g, (_, first) => first.toUpperCase());
  const name = error instanceof ProtocolError ? `${pascal}Error` : `LONGHAUL_ERR_${error.code}`;
  return NAMES[error.code] ?? [name, 1];
}
