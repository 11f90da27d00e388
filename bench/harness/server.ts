/** A server's process, and what its probe can tell. */

import type { ChildProcess } from "node:child_process";
import { once } from "node:events";

/** See servers/probe.js. Times are in milliseconds, and memory is in MB. */
export type Question =
  | "watchLoop"
  | "longestStall"
  | "resident"
  | "peakResident"
  | "liveHeap"
  | "countSerialisations"
  | "serialisations";

export interface Whereabouts {
  url: string;
  /** As `--store` takes it. */
  store: string;
  /** Its working folder, which is removed after the scenario. */
  folder: string;
  operatorToken: string;
}

export interface Server extends Whereabouts {
  process: ChildProcess;
}

/** One question at a time. */
export function probe({ process }: Server, question: Question, argument?: string): Promise<number> {
  return new Promise((resolve, reject) => {
    const onExit = (): void => reject(new Error("The server has exited"));
    process.once("exit", onExit).once("message", (answer) => {
      process.off("exit", onExit);
      resolve(answer as number);
    });
    process.send({ question, argument }, (error) => error && reject(error));
  });
}

export async function stop(process: ChildProcess, signal: NodeJS.Signals): Promise<void> {
  if (process.kill(signal)) await once(process, "exit");
}
