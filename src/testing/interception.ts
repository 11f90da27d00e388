import type { Agent, OnThrown } from "../agent/define.ts";
import type { TaskContext } from "../agent/task.ts";
import type { Operation } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import type { Past } from "../tasks/handler.ts";
import type { Lease } from "../tasks/lease.ts";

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

/** The engine of an agent that has no `run`, such as an executor, telling of each task that it takes up. */
export function onTurn(
  { engine }: Agent,
  listener: (lease: Lease, past: Past, core: Core) => void,
  onThrown?: OnThrown,
): Agent["engine"] {
  return (
    engine && {
      ...engine,
      createHandler(core, agent, outer) {
        const handler = engine.createHandler(core, agent, onThrown ?? outer);
        return {
          ...handler,
          run(lease, past) {
            listener(lease, past, core);
            handler.run(lease, past);
          },
        };
      },
    }
  );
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
