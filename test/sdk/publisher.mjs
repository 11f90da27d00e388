import { randomUUID } from "node:crypto";
import { Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";

const partsOf = (content) => (typeof content === "string" ? [{ text: content }] : content);
const said = (content) =>
  content && { messageId: randomUUID(), role: "ROLE_AGENT", parts: partsOf(content) };

export const textOf = ({ parts }) => parts.map((part) => part.content.value).join("");

/**
 * An `AgentExecutor` from `run(turn)`. A turn has the SDK's `context` and `bus`, the message's
 * `text`, and a function for each kind of event. `cancelled` lists the calls of `cancelTask`.
 */
export function executorOf(run, onCancel = () => {}) {
  const cancelled = [];
  return {
    cancelled,
    async cancelTask(taskId, bus) {
      cancelled.push(taskId);
      await onCancel(taskId, bus);
    },
    async execute(context, bus) {
      const { taskId, contextId, userMessage } = context;
      const ids = { taskId, contextId };
      await run({
        context,
        bus,
        text: textOf(userMessage),
        begin(fields) {
          const fresh = { id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } };
          bus.publish(AgentEvent.task(context.task ?? Task.fromJSON({ ...fresh, ...fields })));
        },
        reply: (content) =>
          bus.publish(AgentEvent.message(Message.fromJSON({ ...said(content), contextId }))),
        status(state, content, metadata) {
          const message = content && { ...said(content), ...ids };
          const update = { ...ids, status: { state: `TASK_STATE_${state}`, message }, metadata };
          bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(update)));
        },
        chunk(content, { id = "out", append = true, lastChunk, metadata, fields } = {}) {
          const artifact = { artifactId: id, name: id, parts: partsOf(content), ...fields };
          const update = { ...ids, artifact, append, lastChunk, metadata };
          bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
        },
      });
    },
  };
}
