import { taskNotFound } from "../protocol/errors.ts";
import type { Core } from "./core.ts";
import type { Worker } from "./worker.ts";

const POLL_MS: number = 500;

/**
 * Brings what other nodes commit to this node's subscribers and runs. Hints make it quick; the
 * poll makes it certain.
 */
export function followPeers(
  { store, feeds, scheduler }: Core,
  worker: Worker,
  onHint: (taskId: string) => void,
): void {
  if (!store.hints) return;

  store.hints.listen((taskId) => {
    worker.leaseOf(taskId)?.notice();
    feeds.catchUp(taskId);
    onHint(taskId);
  });

  scheduler.every("follow other nodes", POLL_MS, async () => {
    const watched = feeds.watchedTasks();
    const ids = [...new Set([...watched, ...worker.runningTasks()])];
    if (ids.length === 0) return;

    const deleted = new Set(watched.filter((id) => feeds.hasStarted(id)));
    for (const { id, version, generation } of await store.tasks.versions(ids)) {
      deleted.delete(id);
      const lease = worker.leaseOf(id);
      if (lease && version > lease.task.version) lease.notice();
      feeds.catchUp(id, generation);
    }
    for (const id of deleted) feeds.fail(id, taskNotFound(id));
  });
}
