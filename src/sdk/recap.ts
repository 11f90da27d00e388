/** What a task's log says about the turn that is due: a turn is one message and its `execute`. */

import { ANSWER_KEY, OUTCOME_KEY } from "../protocol/extensions.ts";
import { TaskReducer } from "../protocol/reducer.ts";
import { isInterrupted } from "../protocol/states.ts";
import type { Message, Task } from "../protocol/types.ts";
import type { Core } from "../tasks/core.ts";
import { parseEvent } from "../tasks/events.ts";
import { readEvents, type TaskAt } from "../tasks/reading.ts";

export interface Recap {
  /** As the last answer found it, still asking. Undefined in the first turn. */
  task: Task | undefined;
  /** How many questions it has asked. */
  questions: number;
  /** An earlier try at this turn has published something. */
  wasBegun: boolean;
  /** The ids of the artifacts that such tries wrote to. */
  spoiled: ReadonlySet<string>;
}

export const NO_PAST: Recap = {
  task: undefined,
  questions: 0,
  wasBegun: false,
  spoiled: new Set(),
};

export async function readRecap(core: Core, at: TaskAt): Promise<Recap> {
  const reducer = new TaskReducer();
  const spoiled = new Set<string>();
  const recap: Recap = { ...NO_PAST, spoiled };
  // The SDK's history has every status message, and not only the questions.
  const history: Message[] = [];

  for await (const events of readEvents(core, at)) {
    for (const event of events.map(parseEvent)) {
      if ("task" in event) {
        history.push(...(event.task.history ?? []));
      } else if ("artifactUpdate" in event) {
        spoiled.add(event.artifactUpdate.artifact.artifactId);
        recap.wasBegun = true;
      } else {
        const { status, metadata } = event.statusUpdate;
        const isExecutors = Boolean(status.message ?? metadata?.[OUTCOME_KEY]);
        if (isInterrupted(status.state)) {
          recap.questions++;
        } else if (isExecutors) {
          recap.wasBegun = true;
        } else if (isInterrupted(reducer.status.state)) {
          recap.task = { ...reducer.task(), history: [...history] };
          recap.wasBegun = false;
          spoiled.clear();
        }

        const said = status.message ?? (metadata?.[ANSWER_KEY] as Message | undefined);
        if (said) history.push(said);
      }
      reducer.apply(event);
    }
  }
  return recap;
}
