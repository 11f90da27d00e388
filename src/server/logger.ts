import { destination, type Logger, pino, stdTimeFunctions } from "pino";
import { Keyring } from "../agent/credential.ts";
import { recordError } from "../agent/errors.ts";
import type { LogLevel } from "./options.ts";

/** If nobody reads the log, lines past this are dropped rather than kept in memory. */
const MAX_BUFFERED_BYTES: number = 16 * 1024 * 1024;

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
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    destination({ fd: 2, sync: false, maxLength: MAX_BUFFERED_BYTES }),
  );
}
