import type { Agent } from "../../agent/define.ts";
import type { Commit } from "../../store/commit.ts";
import { TestAgent } from "../agent.ts";
import type { Side } from "../host.ts";
import { type AgentSource, makeAgent, type TestSettings } from "../options.ts";
import { type Saboteur, Stage } from "../stage.ts";
import { type Ambient, type Skew, skewAfter, skewBefore } from "./ambient.ts";
import { Boundaries, type Boundary } from "./boundaries.ts";
import { findDivergence, readsOf } from "./divergence.ts";
import { contrast, type Finding } from "./findings.ts";
import { Outcome } from "./outcome.ts";
import { Pass, show } from "./pass.ts";

/** What a caller does with the agent, and what must then hold. It is run many times. */
export type Scenario = (agent: TestAgent) => unknown;

/** What all the runs of one crash test share. */
export interface Experiment {
  source: AgentSource;
  scenario: Scenario;
  settings: TestSettings;
  effects: (() => unknown) | undefined;
  ambient: Ambient;
}

export interface Crash {
  key: string;
  side: Side;
  /** Which way the clock and the dice are rigged after it. */
  skew: number;
}

const EFFECT_FIX: string =
  'Move it into a step, as in `await task.step("send", (step) => send(step.key))`. Code outside steps runs again after every crash and every wait';

/** One run of the scenario on a new store, with one crash or none. */
export class Trial implements Saboteur {
  /** The last that each batch commits. */
  readonly boundaries: Boundary[] = [];
  /** By task, in the order they began. */
  readonly passes: Map<string, Pass[]> = new Map();
  /** Where it crashed. Undefined if it never came to that commit. */
  crashedAt: string | undefined;
  outcome: Outcome = new Outcome([], this.passes);
  /** The agent has no `run`, and so no steps. */
  isExecutor: boolean = false;
  /** Set if the scenario threw. */
  failure: { error: unknown } | undefined;
  readonly #experiment: Experiment;
  readonly #names: Boundaries = new Boundaries();
  #crash: Crash | undefined;
  /** The world as the restarted server found it. */
  #world: string | undefined;
  #change: Promise<string[] | undefined> | undefined;
  #effect: string[] | undefined;

  private constructor(experiment: Experiment, crash: Crash | undefined) {
    this.#experiment = experiment;
    this.#crash = crash;
  }

  static async run(experiment: Experiment, crash?: Crash): Promise<Trial> {
    const trial = new Trial(experiment, crash);
    await trial.#run();
    return trial;
  }

  get reads(): string[] {
    return readsOf([...this.passes.values()].flat());
  }

  /** What this run shows by itself, whatever others do. */
  get finding(): Finding | undefined {
    const passes = [...this.passes.values()];
    const [write] = passes.flat().flatMap(({ writes }) => writes);
    const effect = (problem: string, evidence: string[]): Finding => ({
      code: "EFFECT_OUTSIDE_STEP",
      problem,
      evidence,
      fix: EFFECT_FIX,
    });

    if (write) return effect("run sent a request outside any step", [write]);
    if (this.#effect) return effect("the world changed while no step was running", this.#effect);
    return passes.map(findDivergence).find(Boolean);
  }

  readonly fuse = (batch: readonly Commit[]): Side | undefined => {
    const boundaries = this.#names.of(batch);
    this.boundaries.push(...boundaries.slice(-1));

    const crash = this.crashedAt ? undefined : this.#crash;
    const reached = boundaries.find(({ key }) => key === crash?.key);
    if (reached) this.crashedAt = `just ${crash?.side} the commit of ${reached.description}`;
    return reached && crash?.side;
  };

  /**
   * From here to the first step or delegation, nothing runs but the code outside steps. So a
   * change in the world is that code's doing, and a step that runs twice is never blamed.
   */
  async onRestart(): Promise<void> {
    const { effects } = this.#experiment;
    if (effects) this.#world = show(await effects());
  }

  async onReplayed(): Promise<void> {
    if (this.#world === undefined) return;
    this.#change ??= this.#lookForChange(this.#world);
    this.#effect = await this.#change;
  }

  async #lookForChange(before: string): Promise<string[] | undefined> {
    const after = show(await this.#experiment.effects?.());
    if (after === before) return undefined;
    return contrast(["effects at the restart", before], ["after the replay", after]);
  }

  async #run(): Promise<void> {
    const { source, scenario, settings } = this.#experiment;
    const stage = new Stage(async () => this.#watch(await makeAgent(source)), settings, this);
    const agent = new TestAgent(stage);
    try {
      await scenario(agent);
      await agent.skip(0, { midStep: true });
    } catch (error) {
      this.failure = { error };
    }
    this.outcome = new Outcome(agent.tasks, this.passes);

    const boundaries = this.boundaries.length;
    this.#crash = undefined;
    await agent.close();
    // What a closing server commits is no part of the scenario.
    this.boundaries.length = boundaries;
  }

  #watch(agent: Agent): Agent {
    const { ambient } = this.#experiment;
    this.isExecutor = agent.engine !== undefined;
    const crash = this.#crash;
    const after = crash && this.crashedAt ? skewAfter(crash.skew) : undefined;
    const skew = (stepsRun: number): Skew | undefined => crash && (after ?? skewBefore(stepsRun));

    return {
      ...agent,
      run: (task) => {
        const pass = new Pass(task, { ambient, skew, beforeStep: () => this.onReplayed() });
        this.passes.set(task.id, [...(this.passes.get(task.id) ?? []), pass]);
        return pass.run(agent);
      },
    };
  }
}
