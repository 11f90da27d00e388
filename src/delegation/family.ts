import type { Core } from "../tasks/core.ts";
import type { Runtime } from "../tasks/runtime.ts";
import type { Signals } from "../tasks/signals.ts";
import type { Remotes } from "./remotes.ts";

/** What parents and mirrors on one node share. */
export class Family {
  readonly core: Core;
  readonly signals: Signals;
  readonly remotes: Remotes;
  /** A mirror is waiting in the store. */
  readonly wake: () => void;

  constructor(runtime: Runtime, remotes: Remotes) {
    this.core = runtime.core;
    this.signals = runtime.signals;
    this.remotes = remotes;
    this.wake = () => runtime.wake();
  }
}
