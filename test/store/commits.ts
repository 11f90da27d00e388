/** Commits as a store is given them. */

export const SCOPE = { owner: "ann", agent: "test" };
export const QUEUE = { agent: "test", revision: "" };

export const status = (state, at = 1, question = null) => ({
  state: `TASK_STATE_${state}`,
  at,
  question,
});

export function creation(id, fields = {}, more = {}) {
  const fixed = {
    caller: "{}",
    contextId: "c",
    createdAt: 1,
    deadlineAt: null,
    partialArtifacts: "keep",
  };
  const create = { id, ...SCOPE, ...QUEUE, ...fixed, ...fields };
  return { taskId: id, create, events: ["created"], status: status("SUBMITTED"), ...more };
}

export const move = (taskId, state, more = {}) => ({
  taskId,
  events: [state],
  status: status(state),
  ...more,
});
