import { existsSync, readFileSync } from "node:fs";

const childrenOf = (pid) => `/proc/${pid}/task/${pid}/children`;

/** Only Linux lists a process's children so. */
export const CAN_FIND_KEEPER = existsSync(childrenOf(process.pid));

/** The id of the only child of a server on SQLite, if it has one just now. */
export function keeperOf(pid) {
  return Number(readFileSync(childrenOf(pid), "utf8")) || undefined;
}
