/** The inspector's tasks: each shows one task of another agent, and only a person ever cancels it. */

import { type AgentSettings, agentSettings } from "../agent/define.ts";
import { createHandler } from "../agent/handler.ts";
import type { Delegate } from "../agent/script.ts";
import type { Core } from "../tasks/core.ts";
import type { Handler } from "../tasks/handler.ts";
import { isIssuedContextId } from "../tasks/ids.ts";
import type { Errand } from "./child.ts";
import { tryInTurn } from "./delegate.ts";
import type { Family } from "./family.ts";
import { endingOf } from "./gateway/handler.ts";
import { mapIds } from "./gateway/ids.ts";
import { delegateOptions } from "./options.ts";

/** In a request's metadata: the id of a task that exists on the other agent, to follow instead of sending. */
export const FOLLOW_KEY: string = "urn:longhaul:follow";

const FOR_EVER: string = "10y";

/** `name` is that of the agent here, and of the remote that it shows. */
export function observer(
  core: Core,
  family: () => Family,
  name: string,
  description: string,
): { agent: AgentSettings; handler: Handler } {
  const agent = agentSettings({
    name,
    description,
    run: (task) => task.delegate("inspect", { to: name, message: "" }),
  });

  const delegate: Delegate = async (script) => {
    const { task, message, requestMetadata } = script;
    const policy = { connectTries: 1, retries: 0, questionTimeout: FOR_EVER, escalate: false };
    const errand: Errand = {
      ...delegateOptions.parse({
        to: name,
        message: "",
        metadata: message.metadata,
        timeout: FOR_EVER,
        policy,
      }),
      operation: "inspect",
      parts: message.parts,
      passesThrough: true,
      observes: true,
      follows: requestMetadata?.[FOLLOW_KEY] as string | undefined,
      // A context that the person typed is the agent's own.
      ids: async (label) =>
        isIssuedContextId(task.contextId, core.vault)
          ? mapIds(core, task, message, label)
          : { contextId: task.contextId },
    };

    const { end } = await tryInTurn(family(), script, errand);
    return script.end(
      endingOf(end, `The inspector ended this task, and the agent did not: ${end.reason}`),
    );
  };
  return { agent, handler: createHandler(core, { agent, delegate, queues: {} }) };
}
