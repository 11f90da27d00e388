import { OUTCOME_KEY } from "../protocol/extensions.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type { Message } from "../protocol/types.ts";
import type { Core } from "../tasks/core.ts";
import { isArtifactUpdate, parseEvent } from "../tasks/events.ts";
import type { Admission } from "../tasks/intake.ts";

/** After this, the caller is given the task, and a bare Message can only be its closing message. */
const PATIENCE_MS: number = 30_000;

/**
 * A gateway has to store a task before it calls the agent behind it, which may then answer with a
 * bare Message. So the reply is held until the task's log shows which it is.
 */
export async function awaitBareReply(
  { feeds, clock }: Core,
  { task, subscription: own }: Admission & { kind: "task" },
): Promise<Message | undefined> {
  // The first event is the new task, which shows nothing.
  const subscription = feeds.subscribe(task.id, 1);
  if (own) own.share(subscription);
  else subscription.fallBehind();
  const cancel = clock.after(PATIENCE_MS, () => subscription.close());

  try {
    for (let events = await subscription.next(); events; events = await subscription.next()) {
      for (const logged of events) {
        if (isArtifactUpdate(logged.json)) return undefined;
        const event = parseEvent(logged);
        if (!("statusUpdate" in event)) continue;
        const { status, metadata } = event.statusUpdate;
        const outcome = metadata?.[OUTCOME_KEY];
        if (outcome === "message") return { ...(status.message as Message), taskId: undefined };
        if (outcome || isTerminal(status.state) || isInterrupted(status.state)) return undefined;
      }
    }
    return undefined;
  } finally {
    cancel();
    subscription.close();
  }
}
