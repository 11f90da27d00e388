/** The flags of every command that calls an agent (§7.2), and readers for flags' values. */

import { Option } from "commander";
import { milliseconds } from "../../protocol/duration.ts";
import type { OutputFlags } from "../output/output.ts";
import { usageError } from "./failure.ts";

export interface ConnectionFlags {
  agentCard?: string;
  bearer?: string;
  apiKey?: string;
  svcParam?: string[];
  transport?: string[];
  a2aVersion?: string;
  insecure?: boolean;
  interfaceUrl?: string;
  trustOrigin?: string[];
  maxBytes?: number;
  pollInterval?: number;
  debug?: boolean;
}

export interface Flags extends ConnectionFlags, OutputFlags {
  timeout?: number;
  config?: string;
}

/** Reads a flag's value. `flag` is for the error, and `previous` is for a flag that repeats. */
export type Reader<T> = (text: string, flag: string, previous: T | undefined) => T;

export function flag<T>(spelling: string, help: string, read?: Reader<T>): Option {
  const option = new Option(spelling, help);
  return read
    ? option.argParser<T>((text, previous) => read(text, option.long as string, previous))
    : option;
}

/** A flag that may also be set by its `A2ACLI_` variable, in the environment or in a file. */
export function setting<T>(spelling: string, help: string, read?: Reader<T>): Option {
  const option = flag(spelling, help, read);
  return Object.assign(option, { isSetting: true });
}

export function connectionFlags(): Option[] {
  return [
    setting("-a, --agent-card <ref>", "the agent: a host, a base URL, a card's URL or file", word),
    setting("--bearer <token>", "bearer token; safer in A2ACLI_BEARER", word),
    setting("--api-key <key>", "API key, sent as the card says; safer in A2ACLI_API_KEY", word),
    setting("--svc-param <k:v>", "service parameter, sent as a header; repeatable", each(header)),
    setting(
      "--transport <binding>",
      "jsonrpc, http+json or grpc; repeatable, best first (default: the card's order)",
      each(binding),
    ),
    setting(
      "--a2a-version <version>",
      "protocol version to speak; 0.3 only if asked for (default: 1.0)",
      version,
    ),
    setting("--poll-interval <duration>", "pause between polls (default: 2s)", duration),
    setting("--timeout <duration>", "give up after this long (default: never)", duration),
    setting("--insecure", "do not verify TLS certificates (default: verify)"),
    // These two widen where credentials go, so no `.env` that happens to be near may set them.
    flag("--interface-url <url>", "where to call the agent, if its card is wrong", word),
    flag("--trust-origin <url>", "send credentials to this origin too; repeatable", each(word)),
    setting("--max-bytes <n>", "limit on an event and on a task (default: 33 and 256 MiB)", count),
    flag("--config <file>", "file of A2ACLI_ settings (default: the nearest .env)"),
  ];
}

export function outputFlags(): Option[] {
  return [
    setting("-o, --output <format>", "text or json (default: text)", format),
    flag("--stream", "print each event as it comes; with -o json, one to a line"),
    setting("--verbose", "show history, metadata and every part (default: concise)"),
    setting("--plain", "on a terminal, print as through a pipe, and never prompt"),
    setting("--debug", "log requests and responses to standard error"),
  ];
}

/** An empty value is refused: it is most often a shell variable that was never set. */
export function word(text: string, flag: string): string {
  if (text.trim()) return text.trim();
  throw usageError(`${flag} is empty`, "If it comes from a shell variable, check that it is set");
}

export function count(text: string, flag: string): number {
  if (/^\s*\d{1,15}\s*$/.test(text)) return Number(text);
  throw usageError(`${flag} is ${JSON.stringify(text)}`, "Give a whole number, such as 10");
}

/** In milliseconds. Units may be combined, as in 1m30s. */
export function duration(text: string, flag: string): number {
  try {
    const terms = text.trim().split(/(?<=[a-z])\s*(?=\d)/i);
    const total = terms.reduce((sum, term) => sum + milliseconds(term, flag), 0);
    if (total > 0) return total;
  } catch {
    // Refused below, as a whole.
  }
  const hint = "Give a length of time with its unit, such as 500ms, 30s or 1h30m";
  throw usageError(`${flag} is ${JSON.stringify(text)}`, hint);
}

export function each(read: (text: string, flag: string) => string): Reader<string[]> {
  return (text, flag, previous = []) => [...previous, read(text, flag)];
}

function format(text: string, flag: string): string {
  if (/^(text|json)$/i.test(text)) return text.toLowerCase();
  const hint = "Use text or json. For JSON Lines, use -o json --stream";
  throw usageError(`${flag} is ${JSON.stringify(text)}`, hint);
}

/** As `name:value`, with the name in lower case. */
function header(text: string, flag: string): string {
  const [, name, value] = /^\s*([\w!#$%&'*+.^`|~-]+)\s*[:=](.*)$/s.exec(text) ?? [];
  if (name) return `${name.toLowerCase()}:${value?.trim()}`;
  throw usageError(`${flag} is not a name and a value`, "Write it as x-trace-id:abc123");
}

function binding(text: string, flag: string): string {
  // A custom binding is named by a URI (A2A §5.8).
  if (/^(json.?rpc|http.?json|rest|grpc|\w+:.+)$/i.test(text.trim())) return text.trim();
  throw usageError(`${flag} is ${JSON.stringify(text)}`, "Use jsonrpc, http+json or grpc");
}

function version(text: string, flag: string): string {
  if (/^v?0\.3(\.\d+)?$/.test(text.trim())) return "0.3";
  const [, major, minor = "0"] = /^v?([1-9]\d*)(?:\.(\d+))?(?:\.\d+)?$/.exec(text.trim()) ?? [];
  if (major) return `${major}.${minor}`;
  throw usageError(`${flag} is ${JSON.stringify(text)}`, "Give 0.3, 1.0 or a later version");
}
