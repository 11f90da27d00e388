import { callback, check } from "../../agent/options.ts";
import { explain, LonghaulError } from "../../protocol/errors.ts";
import type { Side } from "../host.ts";
import { type AgentSource, type TestOptions, testOptions } from "../options.ts";
import { Ambient, SKEWS } from "./ambient.ts";
import { findMemory, isReordered } from "./divergence.ts";
import { CrashTestError, contrast, type Finding } from "./findings.ts";
import { furthest, type Pass } from "./pass.ts";
import { type Crash, type Experiment, type Scenario, Trial } from "./trial.ts";

export interface CrashOptions extends TestOptions {
  /**
   * Reads what the agent can change in the world: rows, files, the calls to a mock. It must give
   * the same for as long as nothing changes them.
   */
  effects?: () => unknown;
}

export interface CrashReport {
  /** Where the server was crashed, one run each. */
  crashes: string[];
  /** How many times the scenario was run in all. */
  runs: number;
  /** What differs even between runs with no crash, and so was not compared. */
  varying: string[];
}

const SIDES: readonly Side[] = ["before", "after"];
/** Chance gives so many more of the same, with a crash and without, under once in a million times. */
const CONFIRMATIONS: number = 10;
const EFFECT_CONFIRMATIONS: number = 2;

const CHANGE_FIX: string =
  "Pass on what a step makes by returning it, never through a variable: a replay skips the step. Make ids in a step. And a step that was cut short runs again, so make its effect safe to repeat with step.key";
const EXECUTOR_FIX: string =
  'An executor has no steps to resume from. If all that it does is safe to do twice, give fromExecutor `afterCrash: "rerun"`; if not, a crash fails its task';

/**
 * Runs a scenario with no crash, then once for a crash on each side of each commit. Throws a
 * `CrashTestError` if a replay takes another path, changes the world, or ends differently.
 *
 * @example
 * await crashTest(
 *   shop,
 *   async (agent) => (await agent.send("One loaf")).answer("yes"),
 *   { effects: () => mailer.sent },
 * );
 */
export async function crashTest(
  source: AgentSource,
  scenario: Scenario,
  { effects, ...options }: CrashOptions = {},
): Promise<CrashReport> {
  const settings = check(testOptions, options, "crashTest");
  check(callback(), scenario, "the scenario of crashTest");
  check(callback().optional(), effects, "the effects of crashTest");

  const ambient = new Ambient();
  try {
    return await new CrashTest({ source, scenario, settings, effects, ambient }).run();
  } finally {
    ambient.restore();
  }
}

class CrashTest {
  readonly #experiment: Experiment;
  readonly #varying: Set<string> = new Set();
  readonly #controls: Trial[] = [];
  readonly #trials: Map<Crash, Trial> = new Map();
  #runs: number = 0;

  constructor(experiment: Experiment) {
    this.#experiment = experiment;
  }

  async run(): Promise<CrashReport> {
    const [first, second] = [await this.#uncrashed(), await this.#uncrashed()];
    if (first.boundaries.length === 0) {
      throw new LonghaulError("EMPTY_SCENARIO", "The scenario sent the agent nothing", {
        hint: "Await agent.send on the agent that the scenario is given",
      });
    }
    const memory = pair(first, second)
      .map((passes) => findMemory(...passes))
      .find(Boolean);
    if (memory) throw new CrashTestError(memory);

    const trials = this.#trials;
    for (const crash of plan(first, second)) trials.set(crash, await this.#crashed(crash));

    // Only now: a fault that one run shows by itself says more than the changes that it leads to.
    for (const [crash, trial] of trials) {
      const finding = scenarioFailure(trial) ?? (await this.#findChange(trial, crash));
      if (finding) throw new CrashTestError(finding, trial.crashedAt);
    }
    const crashes = [...trials.values()].flatMap(({ crashedAt }) => crashedAt ?? []);
    return { crashes, runs: this.#runs, varying: [...this.#varying] };
  }

  get #baseline(): Trial {
    return this.#controls[0] as Trial;
  }

  #trial(crash?: Crash): Promise<Trial> {
    this.#runs++;
    return Trial.run(this.#experiment, crash);
  }

  /** Each one teaches what varies by itself. */
  async #uncrashed(): Promise<Trial> {
    const trial = await this.#trial();
    const { finding, failure, outcome } = trial;
    if (finding) throw new CrashTestError(finding);
    if (failure) throw failure.error;

    this.#controls.push(trial);
    for (const fact of outcome.differences(this.#baseline.outcome)) this.#varying.add(fact);
    return trial;
  }

  async #crashed(crash: Crash): Promise<Trial> {
    for (let count = 0; ; count++) {
      const trial = await this.#trial(crash);
      const { finding } = trial;
      if (!finding) return trial;
      // A request that a step sent before the crash may arrive during the replay, but not every time.
      if (finding.code !== "EFFECT_OUTSIDE_STEP" || count === EFFECT_CONFIRMATIONS) {
        throw new CrashTestError(finding, trial.crashedAt);
      }
    }
  }

  /** A step may give anything, so the crash is blamed only for what it changes every time, and nothing else does. */
  async #findChange(trial: Trial, crash: Crash): Promise<Finding | undefined> {
    let suspects = this.#changes(trial);
    for (let count = 0; count < CONFIRMATIONS && suspects.length > 0; count++) {
      await this.#uncrashed();
      suspects = suspects.filter((fact) => this.#isTelling(fact, trial));
      if (suspects.length === 0) break;

      const again = await this.#trial(crash);
      const isAlike = (fact: string): boolean =>
        !this.#varying.has(fact) || again.outcome.facts.get(fact) === trial.outcome.facts.get(fact);
      const changes = this.#changes(again);
      suspects = suspects.filter((fact) => changes.includes(fact) && isAlike(fact));
    }

    const [fact] = suspects;
    if (fact === undefined) return undefined;
    const of = (run: Trial): string => run.outcome.facts.get(fact) ?? "(there is none)";
    return {
      code: "OUTCOME_CHANGED",
      problem: `${fact} was not the same`,
      evidence: [
        ...contrast(["with no crash", of(this.#baseline)], ["with the crash", of(trial)]),
        ...trial.reads,
      ],
      fix: fixFor(trial),
    };
  }

  #changes(trial: Trial): string[] {
    const baseline = this.#baseline;
    // A crash sets back the steps that it cuts short, so another may rightly win a race.
    if (pair(baseline, trial).some((passes) => isReordered(...passes))) return [];

    const { outcome } = trial;
    const changes = outcome
      .differences(baseline.outcome)
      .filter((fact) => this.#isTelling(fact, trial));
    // A step that was cut short may find its own first effect, and all the rest may follow from that.
    return outcome.repeated.has(changes[0] ?? "") ? [] : changes;
  }

  /**
   * What varies by itself tells nothing, unless crashes hold it at a value that it never has
   * without them, as when a random id is kept in a variable that the replay leaves unset.
   */
  #isTelling(fact: string, { outcome }: Trial): boolean {
    if (!this.#varying.has(fact)) return true;
    const value = outcome.facts.get(fact);
    if (value === undefined || outcome.repeated.size > 0) return false;

    const hasIt = (other: Trial): boolean => other.outcome.facts.get(fact) === value;
    return !this.#controls.some(hasIt) && [...this.#trials.values()].filter(hasIt).length > 1;
  }
}

function plan(first: Trial, second: Trial): Crash[] {
  const keys = [...new Set([...first.boundaries, ...second.boundaries].map(({ key }) => key))];
  const crashes = keys.flatMap((key) => SIDES.map((side) => ({ key, side, skew: 0 })));
  if (second.reads.length === 0) return crashes;

  // A crash before a task's end has all of it replayed, so that is where the other skews are tried.
  const ends = keys.filter((key) => key.startsWith("end "));
  for (const key of ends.length > 0 ? ends : keys.slice(-1)) {
    for (let skew = 1; skew < SKEWS; skew++) crashes.push({ key, side: "before", skew });
  }
  return crashes;
}

/** The furthest pass over each task of one run, with that of its counterpart in the other. */
function pair(one: Trial, other: Trial): [Pass, Pass][] {
  const theirs = [...other.passes.values()].map(furthest);
  return [...one.passes.values()]
    .slice(0, theirs.length)
    .map((passes, index) => [furthest(passes), theirs[index] as Pass]);
}

function fixFor({ isExecutor }: Trial): string {
  return isExecutor ? EXECUTOR_FIX : CHANGE_FIX;
}

function scenarioFailure(trial: Trial): Finding | undefined {
  const { failure, reads } = trial;
  return (
    failure && {
      code: "OUTCOME_CHANGED",
      problem: "the scenario threw",
      evidence: [explain(failure.error), ...reads],
      fix: fixFor(trial),
      cause: failure.error,
    }
  );
}
