import type { Core } from "../tasks/core.ts";
import type { Handler } from "../tasks/handler.ts";
import { parseAnswer } from "./answer.ts";
import { toParts } from "./content.ts";
import type { AgentSettings } from "./define.ts";
import { fileReader, toInput } from "./input.ts";
import { findSchema } from "./rehearsal.ts";
import { type Hosted, Run } from "./run.ts";
import { store } from "./stored-value.ts";

/** An agent's queue, and the policy that its tasks are created under. */
export function queueOf(agent: AgentSettings): Omit<Handler, "run" | "checkAnswer"> {
  const { name, revision, concurrency, deadline, partialArtifacts, deduplicate } = agent;
  return {
    agent: name,
    revision,
    concurrency,
    deadlineMs: deadline,
    partialArtifacts,
    deduplicate,
  };
}

/** An agent as the task machinery sees it. */
export function createHandler(core: Core, hosted: Hosted): Handler {
  const { agent, delegate } = hosted;
  const { reply } = agent;
  const reader = fileReader(core.files);

  return {
    ...queueOf(agent),

    reply:
      reply &&
      (async ({ message, metadata }, context) => {
        const content = await reply(toInput(message, reader, metadata), context);
        return content === undefined ? undefined : toParts(content, "What reply returned");
      }),

    run: (lease, past) => void new Run(core, hosted, lease, past).start(past),

    async checkAnswer(task, past, question, answer) {
      const schema = await findSchema(
        core.clock,
        agent,
        { task, past, reader, delegate },
        question,
      );
      if (!schema) return undefined;

      const value = await parseAnswer(schema, toInput(answer, reader));
      try {
        return store(value, "The answer");
      } catch {
        // Such as a class instance. Each run then parses the answer for itself.
        return undefined;
      }
    },
  };
}
