import type { AgentExecutor } from "@a2a-js/sdk/server";
import { queueOf } from "../agent/handler.ts";
import { isInterrupted } from "../protocol/states.ts";
import type { TaskRow } from "../store/rows.ts";
import type { Core } from "../tasks/core.ts";
import { loggedEvents } from "../tasks/events.ts";
import type { Handler } from "../tasks/handler.ts";
import { about } from "../tasks/tracing.ts";
import { Channels } from "./channel.ts";
import { keepRequest, referencesOf } from "./request.ts";
import { type Stage, Turn } from "./turn.ts";

const READ_BYTES: number = 4 * 1024 * 1024;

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
    async ended(task) {
      const wasParked = task.holder === null && task.state !== "TASK_STATE_SUBMITTED";
      if (wasParked || task.question || (await hasAskedSince(core, task)))
        channels.open(task).cancel();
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

/** The row was read before the ending was committed, and a question in between has parked the task. */
async function hasAskedSince({ store, log }: Core, task: TaskRow): Promise<boolean> {
  const after = task.generation;
  try {
    const rows = await store.log.events(task.id, {
      after,
      maxBytes: READ_BYTES,
      skipArtifacts: true,
    });
    return loggedEvents(rows, after).some(({ state }) => state && isInterrupted(state));
  } catch (error) {
    // Better twice than never.
    log.warn({ ...about(task), err: error }, "could not tell whether an ended task was parked");
    return true;
  }
}
