import type { AgentExecutor } from "@a2a-js/sdk/server";
import { queueOf } from "../agent/handler.ts";
import type { Handler } from "../tasks/handler.ts";
import { Channels } from "./channel.ts";
import { keepRequest, referencesOf } from "./request.ts";
import { type Stage, Turn } from "./turn.ts";

/** An executor as the task machinery sees it. */
export function executorHandler(
  executor: AgentExecutor,
  { core, agent, policy, onThrown }: Omit<Stage, "channels" | "onTenancy">,
): Handler {
  const channels = new Channels(core, executor);
  const declared = agent.extensions?.map(({ uri }) => uri) ?? [];
  const running = new Set<Turn>();
  let onIdle = (): void => {};

  const stage: Stage = {
    core,
    agent,
    policy,
    channels,
    onThrown,
    onTenancy(turn, isHeld) {
      if (isHeld) running.add(turn);
      else running.delete(turn);
      if (running.size === 0) onIdle();
    },
  };

  return {
    ...queueOf(agent),
    mayTurnOutBare: true,
    vet: async (_owner, message) => void referencesOf(message),
    keep: (request, envelope) => keepRequest(request, envelope, declared),
    run: (lease, past) => void new Turn(stage, lease).start(past),
    checkAnswer: async () => undefined,

    // A node that holds the task learns of its end from the lease, and one still queued never began.
    ended(task) {
      const isParked = task.holder === null && task.state !== "TASK_STATE_SUBMITTED";
      (isParked ? channels.open(task) : channels.find(task.id))?.cancel();
    },

    async drain() {
      if (running.size === 0) return;
      await new Promise<void>((resolve) => {
        const cancel = core.clock.after(policy.shutdownGrace, resolve);
        onIdle = () => {
          cancel();
          resolve();
        };
      });
    },
  };
}
