import { type DestinationStream, destination, type Logger, pino } from "pino";
import { Keyring } from "../agent/credential.ts";
import { recordError } from "../agent/errors.ts";
import { isoTime } from "../tasks/iso-time.ts";
import type { LogLevel } from "./options.ts";

/** If nobody reads the log, lines past this are dropped rather than kept in memory. */
const MAX_BUFFERED_BYTES: number = 16 * 1024 * 1024;
const GATHER_MS: number = 10;
const GATHER_LINES: number = 200;

/** For what users' code may have thrown: pino's `err` would print the headers that clients hang on it. */
export function logThrown(log: Logger, thrown: unknown, message: string): void {
  log.error({ error: recordError(thrown, new Keyring()) }, message);
}

export function createLogger(choice: LogLevel | Logger): Logger {
  if (typeof choice !== "string") return choice;
  if (choice === "silent") return pino({ level: choice }, { write: () => {} });

  return pino(
    {
      level: choice,
      base: undefined,
      timestamp: () => `,"time":"${isoTime(Date.now())}"`,
      formatters: { level: (level) => ({ level }) },
    },
    gathering(standardError()),
  );
}

/** On a full disk, lines wait for room as far as the buffer goes, and the server carries on. */
function standardError(): ReturnType<typeof destination> {
  const stream = destination({ fd: 2, sync: false, maxLength: MAX_BUFFERED_BYTES });
  const { flushSync } = stream;
  // At exit, that would try for ever.
  stream.on("error", () => (stream.flushSync = () => {}));
  stream.on("write", () => (stream.flushSync = flushSync));
  // Only a write that is taken tries again, and a full buffer takes none but an empty one.
  stream.on("drop", () => stream.write(""));
  return stream;
}

/** Joins the lines of a moment into one write: the stream's cost is by the call. */
function gathering(stream: ReturnType<typeof destination>): DestinationStream {
  let lines: string[] = [];
  const pass = (): void => {
    process.off("exit", pass);
    if (lines.length > 0) stream.write(lines.join(""));
    lines = [];
  };

  return {
    write(line) {
      if (lines.push(line) === GATHER_LINES) pass();
      if (lines.length !== 1) return;
      setTimeout(pass, GATHER_MS);
      // Before the stream's own listener, which writes out what it holds.
      process.prependListener("exit", pass);
    },
  };
}
