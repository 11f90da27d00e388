/** The events that Longhaul sends for the same work: the task, WORKING, the artifact, COMPLETED. */

import { AgentCard, type Artifact, TaskState, type TaskStatus } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor } from "@a2a-js/sdk/server";
import { chunkText, type Order, shortResult } from "./work.ts";

export const card: AgentCard = AgentCard.fromJSON({
  name: "bench",
  description: "Does the benchmark's work",
  version: "1.0.0",
  capabilities: { streaming: true },
});

export const executor: AgentExecutor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const order = JSON.parse(userMessage.parts[0]?.content?.value) as Order;
    const ids = { taskId, contextId, metadata: undefined };

    const enter = (state: TaskState): void =>
      bus.publish(AgentEvent.statusUpdate({ ...ids, status: status(state) }));
    const write = (text: string, append: boolean, lastChunk: boolean): void =>
      bus.publish(AgentEvent.artifactUpdate({ ...ids, artifact: result(text), append, lastChunk }));

    bus.publish(
      AgentEvent.task({
        id: taskId,
        contextId,
        status: status(TaskState.TASK_STATE_SUBMITTED),
        artifacts: [],
        history: [userMessage],
        metadata: undefined,
      }),
    );
    enter(TaskState.TASK_STATE_WORKING);

    if (order.kind === "short") {
      write(shortResult(order.seed), false, true);
    } else if (order.kind === "stream") {
      for (let index = 0; index < order.chunks; index++) {
        write(chunkText(order.seed, index), index > 0, index === order.chunks - 1);
      }
    }
    enter(TaskState.TASK_STATE_COMPLETED);
  },

  // The work never yields, so a task has always ended before a cancel could reach it.
  async cancelTask() {},
};

function status(state: TaskState): TaskStatus {
  return { state, timestamp: new Date().toISOString(), message: undefined };
}

function result(value: string): Artifact {
  return {
    artifactId: "result",
    name: "result",
    description: "",
    parts: [
      { content: { $case: "text", value }, filename: "", mediaType: "", metadata: undefined },
    ],
    metadata: undefined,
    extensions: [],
  };
}
