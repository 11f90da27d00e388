import type { Logger } from "pino";
import type { Store } from "../store/store.ts";
import type { Clock } from "./clock.ts";
import { Committer } from "./committer.ts";
import { Feeds } from "./feeds.ts";
import { type FileSettings, Files } from "./files/files.ts";
import type { Limits } from "./limits.ts";
import { Scheduler } from "./scheduler.ts";
import type { Vault } from "./vault.ts";

/** What a node is given. */
export interface Environment {
  store: Store;
  vault: Vault;
  clock: Clock;
  log: Logger;
  limits: Limits;
  fileSettings: FileSettings;
}

/** What every part of a node shares. */
export interface Core extends Environment {
  committer: Committer;
  feeds: Feeds;
  files: Files;
  scheduler: Scheduler;
}

export function createCore(environment: Environment): Core {
  const feeds = new Feeds(environment);
  const committer = new Committer(environment, feeds);
  const files = new Files(environment);
  return { ...environment, feeds, committer, files, scheduler: new Scheduler(environment) };
}
