import { AgentCard, Task } from "@a2a-js/sdk";
import {
  AgentEvent,
  type AgentExecutor,
  type ExecutionEventBus,
  type RequestContext,
} from "@a2a-js/sdk/server";

export const movieAgentCard = AgentCard.fromJSON({
  name: "Movie Agent",
  description: "Knows films",
  version: "1.0.0",
});

export class MovieAgentExecutor implements AgentExecutor {
  async execute({ taskId: id, contextId }: RequestContext, bus: ExecutionEventBus): Promise<void> {
    const artifacts = [{ artifactId: "film", name: "film", parts: [{ text: "Metropolis" }] }];
    const status = { state: "TASK_STATE_COMPLETED" };
    bus.publish(AgentEvent.task(Task.fromJSON({ id, contextId, status, artifacts })));
  }

  async cancelTask(): Promise<void> {}
}
