import type { AgentCard } from "@a2a-js/sdk";
import type { AgentExecutor, ExecutionEventBus, RequestContext } from "@a2a-js/sdk/server";
import { z } from "zod";
import { type Agent, defineAgent } from "../agent/define.ts";
import { AgentError } from "../agent/errors.ts";
import { callback, check } from "../agent/options.ts";
import { sdkCard } from "./card.ts";
import { executorHandler } from "./handler.ts";
import { type ExecutorOptions, executorOptions } from "./options.ts";

/**
 * An `AgentExecutor` of any copy of the SDK. Its `RequestContext` has private fields, so the
 * compiler takes that of the author's copy and that of ours for unrelated types.
 */
export interface Executor<Context> {
  execute(context: Context, bus: ExecutionEventBus): Promise<void>;
  cancelTask: AgentExecutor["cancelTask"];
}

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
export function fromExecutor<Context extends Pick<RequestContext, "userMessage"> = RequestContext>(
  executor: Executor<Context>,
  card: Pick<AgentCard, "name"> & Partial<AgentCard>,
  options: ExecutorOptions = {},
): Agent {
  check(anExecutor, executor, "the executor of fromExecutor");
  const { fields, ...described } = check(sdkCard, card, "the card of fromExecutor");
  const { policy, shared } = check(executorOptions, options, "fromExecutor");

  const served = executor as Executor<unknown>;

  return defineAgent({
    ...fields,
    ...shared,
    name: shared.name ?? fields.name,
    engine: {
      ...described,
      createHandler: (core, agent, onThrown) =>
        executorHandler(served, { core, agent, policy, onThrown }),
    },
    run() {
      const problem = "An executor cannot be run as part of another agent";
      throw new AgentError("NOT_RUNNABLE", problem, "Serve it, and use task.delegate");
    },
  });
}
