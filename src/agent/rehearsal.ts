import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Clock } from "../tasks/clock.ts";
import { createTaskContext, type Stage } from "./context.ts";
import { Keyring } from "./credential.ts";
import type { AgentSettings } from "./define.ts";
import type { Effects } from "./effects.ts";
import { Replay } from "./replay.ts";

/** How long the run may sit idle, awaiting something that is not recorded, before the search ends. */
const PATIENCE_MS: number = 5000;

/**
 * Finds the schema of an open question. It exists only in the agent's code, so the task is
 * replayed as far as the question, with no lease and no effects: nothing new runs or is written.
 * Undefined if the code no longer asks it.
 */
export async function findSchema(
  clock: Clock,
  agent: AgentSettings,
  stage: Pick<Stage, "task" | "past" | "reader">,
  name: string,
): Promise<StandardSchemaV1 | undefined> {
  let cancelGivingUp = (): void => {};
  let finish = (_schema?: StandardSchemaV1): void => {};
  const found = new Promise<StandardSchemaV1 | undefined>((resolve) => (finish = resolve));
  const giveUp = (): void => finish();

  const waitPatiently = (): void => {
    cancelGivingUp();
    cancelGivingUp = clock.after(PATIENCE_MS, giveUp);
  };
  const replay = new Replay(stage.past.checkpoints, waitPatiently);

  const nothing = (): void => {};
  const effects: Effects = {
    signal: new AbortController().signal,
    enclosingStep: () => undefined,
    step: nothing,
    sleep: nothing,
    artifact: nothing,
    conversation: nothing,
    progress: async () => {},
    end: giveUp,
    ask: (question) => question.name === name && finish(question.schema),
  };

  waitPatiently();
  const context = createTaskContext({ ...stage, replay, keyring: new Keyring(), effects });
  (async () => agent.run(context))().then(giveUp, giveUp);

  const schema = await found;
  replay.stop();
  cancelGivingUp();
  return schema;
}
