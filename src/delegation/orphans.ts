import { textOf } from "../protocol/message.ts";
import type { TaskRow } from "../store/rows.ts";
import type { Core } from "../tasks/core.ts";
import { readSnapshot } from "../tasks/reading.ts";
import type { Family } from "./family.ts";
import { note, type Stop } from "./hop.ts";

const PARENTS_AT_ONCE: number = 200;

/**
 * Tells the children of tasks that have ended to stop. A parent stays marked until all of them
 * have been told, so no crash leaves one running. Gives 0 if there may be more.
 */
export async function stopOrphans({ core, signals }: Family): Promise<number | undefined> {
  const { families, tasks } = core.store;
  const parents = await families.endedParents(PARENTS_AT_ONCE);
  if (parents.length === 0) return undefined;

  await Promise.all(
    (await families.withLiveChildren(parents)).map(async (id) => {
      const children = await families.children(id, { onlyLive: true });
      const stop = [note(await stopFor(core, await tasks.get(id)))];
      await Promise.all(children.map((child) => signals.send(child, stop)));
    }),
  );
  await families.unmarkParents(parents);
  return parents.length === PARENTS_AT_ONCE ? 0 : undefined;
}

/** Who and why, as the parent's own ending has them. */
export async function stopFor(core: Core, parent: TaskRow | undefined): Promise<Stop> {
  const task = parent && (await readSnapshot(core, parent, true)).task;
  const { cancelledBy } = task?.metadata ?? {};
  const why = textOf(task?.status.message?.parts ?? []) || "It no longer needs the result";
  return {
    kind: "stop",
    verdict: "canceled",
    by: typeof cancelledBy === "string" ? cancelledBy : "its parent",
    reason: `The parent task has ended. ${why.slice(0, 2000)}`,
  };
}
