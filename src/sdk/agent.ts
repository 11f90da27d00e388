import type { AgentCard } from "@a2a-js/sdk";
import type { AgentExecutor } from "@a2a-js/sdk/server";
import { z } from "zod";
import { type Agent, defineAgent } from "../agent/define.ts";
import { AgentError } from "../agent/errors.ts";
import { callback, check } from "../agent/options.ts";
import { sdkCard } from "./card.ts";
import { executorHandler } from "./handler.ts";
import { type ExecutorOptions, executorOptions } from "./options.ts";

const anExecutor: z.ZodType = z.object(
  { execute: callback(), cancelTask: callback() },
  "Give an instance of an AgentExecutor",
);

/**
 * Serves an `AgentExecutor` of the official SDK, unchanged.
 *
 * @example
 * export default fromExecutor(new MovieAgentExecutor(), movieAgentCard, { afterCrash: "rerun" });
 */
export function fromExecutor(
  executor: AgentExecutor,
  card: Pick<AgentCard, "name"> & Partial<AgentCard>,
  options: ExecutorOptions = {},
): Agent {
  check(anExecutor, executor, "the executor of fromExecutor");
  const { fields, ...described } = check(sdkCard, card, "the card of fromExecutor");
  const { policy, shared } = check(executorOptions, options, "fromExecutor");

  return defineAgent({
    ...fields,
    ...shared,
    name: shared.name ?? fields.name,
    engine: {
      ...described,
      createHandler: (core, agent) => executorHandler(core, agent, executor, policy),
    },
    run() {
      const problem = "An executor cannot be run as part of another agent";
      throw new AgentError("NOT_RUNNABLE", problem, "Serve it, and use task.delegate");
    },
  });
}
