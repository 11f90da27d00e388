import { milliseconds } from "../protocol/duration.ts";
import { requiredId } from "../protocol/spelling.ts";
import type { Message, TaskState } from "../protocol/types.ts";
import type { NewTask } from "../store/rows.ts";
import { ANSWERER_KEY, type Answerer } from "../tasks/answers.ts";
import type { Caller } from "../tasks/caller.ts";
import type { Operation, Settlement } from "../tasks/checkpoints.ts";
import type { Past } from "../tasks/handler.ts";
import type { Opening } from "../tasks/intake.ts";
import { stopped } from "../tasks/lease.ts";
import { withSignal } from "./abort.ts";
import { parseAnswer } from "./answer.ts";
import { toIncoming, toParts } from "./content.ts";
import type { Keyring } from "./credential.ts";
import type { Effects } from "./effects.ts";
import { AgentError, recordError, StepError, WaitTimeoutError } from "./errors.ts";
import { type FileReader, toInput, toTurn } from "./input.ts";
import {
  artifactOptions,
  askOptions,
  authorizeOptions,
  callback,
  check,
  stepOptions,
} from "./options.ts";
import type { Replay } from "./replay.ts";
import { type Delegate, Script } from "./script.ts";
import { restore } from "./stored-value.ts";
import type { Answer, TaskContext } from "./task.ts";

export interface Stage {
  task: NewTask;
  past: Past;
  replay: Replay;
  keyring: Keyring;
  reader: FileReader;
  effects: Effects;
  delegate: Delegate;
}

/** How to get an operation's result if none is recorded, and how to read the one that is. */
interface Plan {
  begin(): void;
  finish?(settlement: Settlement): unknown;
}

const stepFunction: ReturnType<typeof callback> = callback();

/** The `task` object: each method checks its arguments, then asks the replay for its result. */
export function createTaskContext(stage: Stage): TaskContext {
  const { task, past, replay, keyring, reader, effects } = stage;
  const request = past.checkpoints.find((each): each is Opening => each.kind === "request");
  let progressCalls = 0;

  function refuseInsideStep(call: string, hint: string): void {
    const step = effects.enclosingStep();
    if (step === undefined) return;
    throw new AgentError(
      "NESTED_OPERATION",
      `task.${call} was called inside the step "${step}"`,
      hint,
    );
  }

  /** What every operation has in common. `call` describes it, for errors. */
  function guard<T>(
    operation: Operation,
    name: string,
    body: (call: string) => Promise<T>,
  ): Promise<T> {
    const result = (async (): Promise<T> => {
      if (replay.isStopped) return new Promise(() => {});
      const instead = operation === "artifact" ? ", or use step.artifact" : "";
      refuseInsideStep(
        operation,
        `A finished step is skipped on replay: call it outside${instead}`,
      );
      check(requiredId, name, `the name of a task.${operation}`);
      return body(`task.${operation}("${name}")`);
    })();

    // A call that is never awaited must not hide its mistake.
    result.catch((error) => error instanceof AgentError && effects.misused(error));
    return replay.watch(result);
  }

  function perform<T>(
    operation: Operation,
    name: string,
    plan: (call: string) => Plan,
  ): Promise<T> {
    return guard(operation, name, async (call) => {
      const { begin, finish } = plan(call);
      const settlement = await replay.request(operation, name, begin);
      if (settlement.kind === "error") throw new StepError(name, settlement.error);
      if (settlement.kind === "expired") throw new WaitTimeoutError(settlement.reason);
      return finish?.(settlement) as T;
    });
  }

  function storedValue(settlement: Settlement): unknown {
    return "value" in settlement && settlement.value
      ? restore(settlement.value, keyring, reader)
      : undefined;
  }

  function end(state: TaskState, reason: string = "No reason was given"): never {
    effects.end({ state, reason: recordError(reason, keyring).message });
    throw stopped("TASK_ENDED", `The task has ended as ${state}`);
  }

  return withSignal<Omit<TaskContext, "signal">>(effects, {
    id: task.id,
    contextId: task.contextId,
    caller: JSON.parse(task.caller) as Caller,
    extensions: request?.extensions ?? [],
    input: toInput(past.input, reader, request?.metadata),

    step: (name, fn, options) =>
      perform("step", name, (call) => {
        check(stepFunction, fn, call);
        const settings = options ? check(stepOptions, options, call) : {};
        return { begin: () => effects.step(name, fn, settings), finish: storedValue };
      }),

    artifact: (name, content, options = {}) =>
      perform("artifact", name, (call) => {
        const parts = toIncoming(content, `The artifact "${name}"`);
        const checked = check(artifactOptions, options, call);
        return { begin: () => effects.artifact(name, parts, checked) };
      }),

    sleep: (name, duration) =>
      perform("sleep", name, (call) => {
        const length = milliseconds(duration, `The duration of ${call}`);
        return { begin: () => effects.sleep(name, length) };
      }),

    ask: (name, content, options = {}) =>
      perform("ask", name, (call) => {
        const settings = check(askOptions, options, call);
        const { schema } = settings;
        const prompt = toParts(content, `The prompt of ${call}`);
        return {
          begin: () => effects.ask({ ...settings, operation: "ask", name, prompt }),
          async finish(settlement) {
            const { message, value } = settlement as Settlement & { kind: "answer" };
            const answer: Answer = toInput(message, reader);
            const answerer = message.metadata?.[ANSWERER_KEY] as Answerer | undefined;
            if (answerer) answer.answeredBy = answerer;
            if (value) answer.data = storedValue(settlement);
            // The answer was given to code that had no schema for it.
            else if (schema) answer.data = await parseAnswer(schema, answer);
            return answer;
          },
        };
      }),

    authorize: (name, content, options = {}) =>
      perform("authorize", name, (call) => {
        const { timeout } = check(authorizeOptions, options, call);
        const prompt = toParts(content, `The prompt of ${call}`);
        return {
          begin: () => effects.ask({ operation: "authorize", name, prompt, timeout }),
          finish(settlement) {
            const { form, secret } = settlement as Settlement & { kind: "secret" };
            // Secrets are deleted when a task ends, so this run is about to be stopped.
            return secret === undefined
              ? new Promise(() => {})
              : keyring.add(name, form, secret, reader);
          },
        };
      }),

    conversation: (name) =>
      perform("conversation", name, () => ({
        begin: () => effects.conversation(name),
        finish: (settlement) =>
          (JSON.parse(storedValue(settlement) as string) as Message[]).map((message) =>
            toTurn(message, reader),
          ),
      })),

    delegate: (name, options) =>
      guard("delegate", name, () =>
        stage.delegate(new Script(stage, request?.metadata), name, options),
      ),

    progress(text) {
      refuseInsideStep("progress", "Use step.progress there");
      const isNew = ++progressCalls > replay.progressCalls && !replay.isStopped;
      return isNew ? effects.progress(String(text)) : Promise.resolve();
    },

    reject: (reason) => end("TASK_STATE_REJECTED", reason),
    fail: (reason) => end("TASK_STATE_FAILED", reason),
  });
}
