import type { TaskContext } from "../agent/task.ts";
import type { Operation } from "../tasks/checkpoints.ts";

const OPERATIONS: readonly Operation[] = [
  "step",
  "sleep",
  "ask",
  "authorize",
  "artifact",
  "conversation",
  "delegate",
];

/** An operation's name, then its other arguments. */
export type Arguments = [name: string, ...rest: unknown[]];

export type Around = (
  operation: Operation,
  args: Arguments,
  proceed: (...args: Arguments) => Promise<unknown>,
) => Promise<unknown>;

/** The same task, with `around` standing between the agent's code and each recorded operation. */
export function intercept(task: TaskContext, around: Around): TaskContext {
  const methods = OPERATIONS.map((operation) => [
    operation,
    (...args: Arguments) => around(operation, args, task[operation] as Parameters<Around>[2]),
  ]);
  return { ...task, ...Object.fromEntries(methods) };
}

/** Hears how an operation ends. Its own `then` would tell the runtime that the agent awaits it. */
export function overhear(
  result: Promise<unknown>,
  onValue: (value: unknown) => void,
  onError: (error: unknown) => void = onValue,
): Promise<unknown> {
  Promise.prototype.then.call(result, onValue, onError);
  return result;
}
