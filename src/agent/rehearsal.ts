import type { StandardSchemaV1 } from "@standard-schema/spec";
import { ProtocolError } from "../protocol/errors.ts";
import type { Clock } from "../tasks/clock.ts";
import { stopped } from "../tasks/lease.ts";
import { createTaskContext, type Stage } from "./context.ts";
import { Keyring } from "./credential.ts";
import type { AgentSettings } from "./define.ts";
import type { Effects } from "./effects.ts";
import { Replay } from "./replay.ts";

/** How long the run may wait for something that is not recorded. */
const PATIENCE_MS: number = 30_000;
/** How long it may be stuck at an operation with no result, before the question is taken to be gone. */
const STUCK_MS: number = 2000;

/**
 * Finds the schema of an open question. It exists only in the agent's code, so the task is
 * replayed as far as the question, with no lease and no effects: nothing new runs or is written.
 * Undefined if the code no longer asks it.
 */
export async function findSchema(
  clock: Clock,
  agent: AgentSettings,
  stage: Pick<Stage, "task" | "past" | "reader" | "delegate">,
  name: string,
): Promise<StandardSchemaV1 | undefined> {
  const over = new AbortController();
  let cancelAlarm = (): void => {};
  let replay: Replay | undefined;

  const search = new Promise<StandardSchemaV1 | undefined>((resolve, reject) => {
    const notAsked = (): void => resolve(undefined);
    const tooSlow = (): void => {
      const taskId = stage.task.id;
      reject(
        new ProtocolError("UNAVAILABLE", "The agent was too slow to check the answer", { taskId }),
      );
    };
    const setAlarm = (): void => {
      cancelAlarm();
      cancelAlarm = replay?.isAwaited
        ? clock.after(STUCK_MS, notAsked)
        : clock.after(PATIENCE_MS, tooSlow);
    };

    const nothing = (): void => {};
    const effects: Effects = {
      signal: over.signal,
      enclosingStep: () => undefined,
      step: nothing,
      sleep: nothing,
      artifact: nothing,
      conversation: nothing,
      chore: nothing,
      expect: nothing,
      withdraw: nothing,
      misused: nothing,
      progress: async () => {},
      end: notAsked,
      ask: (question) => question.name === name && resolve(question.schema),
    };

    setAlarm();
    replay = new Replay(stage.past.checkpoints, setAlarm);
    const context = createTaskContext({ ...stage, replay, keyring: new Keyring(), effects });
    (async () => agent.run(context))().then(notAsked, notAsked);
  });

  return search.finally(() => {
    replay?.stop();
    cancelAlarm();
    over.abort(stopped("TASK_ENDED", "The answer has been checked"));
  });
}
