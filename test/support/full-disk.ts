import { execFile, spawnSync } from "node:child_process";
import { promisify } from "node:util";

/** It takes `prlimit`, which only Linux has. */
export const CAN_FILL_DISK = !spawnSync("prlimit", ["--version"]).error;

/**
 * Makes the system refuse a process's writes to files, as a full disk does, or allow them again.
 * `owner` has the `uid` and `gid` that it runs as, if they are not ours.
 */
export function setDiskFull(pid, isFull, owner = {}) {
  const limit = `--fsize=${isFull ? 0 : "unlimited"}:`;
  return promisify(execFile)("prlimit", [`--pid=${pid}`, limit], owner);
}
