import { AsyncResource } from "node:async_hooks";
import type { Message, Task } from "../protocol/types.ts";
import type { NewTask } from "../store/rows.ts";
import { accountOf } from "../tasks/account.ts";
import type { Write } from "../tasks/committer.ts";
import type { Core } from "../tasks/core.ts";
import { type DraftEvent, parseEvent, statusEvent } from "../tasks/events.ts";
import type { Handler } from "../tasks/handler.ts";
import { type Patience, patiently } from "../tasks/patience.ts";
import type { Runtime } from "../tasks/runtime.ts";
import type { Signals } from "../tasks/signals.ts";
import type { Worker } from "../tasks/worker.ts";
import { Earlier } from "./earlier.ts";
import { type Intent, note } from "./hop.ts";
import type { Remotes } from "./remotes.ts";
import { Turns } from "./turns.ts";

/** What parents and mirrors on one node share. */
export class Family {
  readonly core: Core;
  readonly signals: Signals;
  readonly remotes: Remotes;
  readonly earlier: Earlier;
  readonly turns: Turns = new Turns();
  readonly #worker: Worker;
  /** A follower outlives the step that launches it, so it must not begin in that step's async context. */
  readonly #scope: AsyncResource = new AsyncResource("Follower");
  #marking: { ids: Set<string>; done: Promise<void> } | undefined;

  constructor(runtime: Runtime, remotes: Remotes) {
    this.core = runtime.core;
    this.signals = runtime.signals;
    this.remotes = remotes;
    this.earlier = new Earlier(runtime.core);
    this.#worker = runtime.worker;
  }

  /** Creates a mirror, unless it exists. If this node has room, it is created with its lease. */
  async launch(
    mirror: NewTask,
    submitted: DraftEvent,
    intent: Intent,
    patience: Patience,
  ): Promise<void> {
    // First, so that however the parent ends, its children are looked for.
    await patiently(() => this.#mark(mirror.parentId as string), patience);

    const worker = this.#worker;
    const handler = worker.handlerOf(mirror) as Handler;
    const hasSlot = worker.reserve(handler, accountOf(mirror));
    const state = "TASK_STATE_WORKING";
    const checkpoints = [note(intent)];
    const write: Write = {
      create: mirror,
      events: hasSlot ? [submitted, statusEvent(mirror, state, mirror.createdAt)] : [submitted],
      checkpoints,
      schedule: hasSlot ? worker.hold : undefined,
    };

    let isHeld = false;
    try {
      const { kind } = await patiently(
        () => this.core.committer.commit(mirror, () => write),
        patience,
      );
      isHeld = hasSlot && kind === "applied";
    } finally {
      if (hasSlot && !isHeld) worker.unreserve(handler, accountOf(mirror));
    }
    if (!isHeld) return worker.enqueued(handler);

    // As the log holds it: the agent's code may yet change the objects that it was made from.
    const input = (parseEvent(submitted) as { task: Task }).task.history?.[0] as Message;
    this.#scope.runInAsyncScope(() => worker.run(handler, mirror, { input, checkpoints }));
  }

  /** Parents that delegate in the same turn of the event loop share one write. */
  #mark(parentId: string): Promise<void> {
    if (!this.#marking) {
      const ids = new Set<string>();
      const done = new Promise((resolve) => setImmediate(resolve)).then(() => {
        this.#marking = undefined;
        return this.core.store.families.markParents([...ids]);
      });
      this.#marking = { ids, done };
    }
    this.#marking.ids.add(parentId);
    return this.#marking.done;
  }
}
