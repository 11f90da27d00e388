import { z } from "zod";
import type { Content } from "../agent/content.ts";
import type { Input } from "../agent/input.ts";
import { check } from "../agent/options.ts";
import { type Duration, milliseconds } from "../protocol/duration.ts";
import { metadata } from "../protocol/spelling.ts";
import type { Metadata, SendMessageResponse, TaskState } from "../protocol/types.ts";
import type { Caller } from "../tasks/caller.ts";
import { type AgentSource, callerOption, type TestOptions, testOptions } from "./options.ts";
import { Stage } from "./stage.ts";
import { TestTask, userMessage } from "./task.ts";

export interface SendOptions {
  /** In place of the test's caller. The task is answered and cancelled as them too. */
  caller?: Caller;
  /** Continues that conversation. */
  contextId?: string;
  metadata?: Metadata;
}

/** A task that a stand-in was given: its first message, and how it stands now. */
export interface Delegation extends Input {
  state: TaskState;
}

const sendOptions: z.ZodType<SendOptions> = z.strictObject({
  caller: callerOption.optional(),
  contextId: z.string().optional(),
  metadata: metadata.optional(),
});

/**
 * Runs an agent in this process, on the real runtime, with a store in memory and a clock that
 * can be skipped. It opens no port and no file, and calls no delegate but its stand-ins.
 *
 * @example
 * const agent = testAgent(research, { delegates: { search: "Three sources" } });
 * const task = await agent.send("Why is the sky blue?");
 * await task.answer("yes");
 * assert.match(task.text, /Three sources/);
 */
export function testAgent(agent: AgentSource, options: TestOptions = {}): TestAgent {
  return new TestAgent(new Stage(agent, check(testOptions, options, "testAgent")));
}

/** An agent under test. If its code throws, so does the call that set it going, with that error. */
export class TestAgent {
  /** Every task that was sent, oldest first. */
  readonly tasks: TestTask[] = [];
  readonly #stage: Stage;

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  /** The runtime's time, with all that was skipped. `Date.now()` is left as it is. */
  get now(): Date {
    return new Date(this.#stage.clock.time);
  }

  /** Sends a message, and waits until its task has ended or asks something. */
  async send(content: Content, options?: SendOptions): Promise<TestTask> {
    return (await this.#send(content, options)).wait();
  }

  /** Sends a message, and waits for no step and no timer. */
  async start(content: Content, options?: SendOptions): Promise<TestTask> {
    const task = await this.#send(content, options);
    await this.#stage.pace.rest(true);
    await this.#review();
    return task;
  }

  /**
   * Moves time on. Everything that falls due meanwhile happens in order, at its own time. Steps
   * are waited for, unless `midStep` is set: then time passes over them, as over one that hangs.
   *
   * @example
   * await agent.skip("1d"); // the question times out
   */
  async skip(duration: Duration, { midStep = false }: { midStep?: boolean } = {}): Promise<void> {
    const { clock, pace } = this.#stage;
    const length = milliseconds(duration, "The time to skip");
    await pace.rest(midStep);
    await pace.skipTo(clock.time + length, midStep);
    await this.#review();
  }

  /** What the stand-in for `to` has been sent, oldest first. */
  async delegated(to: string): Promise<Delegation[]> {
    const { inputs } = this.#stage.standIns.placeOf(to);
    return Promise.all(
      [...inputs].map(async ([id, input]) => {
        const row = await this.#stage.standInHost.store.tasks.get(id);
        return { ...input, state: row?.state as TaskState };
      }),
    );
  }

  /** Makes the stand-in for `to` refuse new connections, or take them again. */
  setDown(to: string, isDown: boolean = true): void {
    this.#stage.standIns.placeOf(to).isDown = isDown;
  }

  /** Aborts the steps that are running, and frees the store. Nothing else keeps a process alive. */
  close(): Promise<void> {
    return this.#stage.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #send(content: Content, options: SendOptions = {}): Promise<TestTask> {
    const stage = this.#stage;
    const { caller = stage.settings.caller, ...fields } = check(sendOptions, options, "send");
    const message = userMessage(content, fields);
    const response = await stage.call(caller, (agent) =>
      agent.calls.sendMessage({ message, configuration: { returnImmediately: true } }),
    );

    const director = { stage, review: () => this.#review() };
    const task = new TestTask(director, caller, response as SendMessageResponse);
    this.tasks.push(task);
    return task;
  }

  async #review(): Promise<void> {
    const { standIns, activity, standInActivity } = this.#stage;
    for (const task of this.tasks) await task.refresh();

    // A stand-in's mistake comes first: the agent's may only follow from it.
    const errors = [...standInActivity.takeFaults(), ...activity.takeFaults()];
    const { missing } = standIns;
    standIns.missing = undefined;
    if (missing || errors.length > 0) throw missing ?? errors[0];
  }
}
