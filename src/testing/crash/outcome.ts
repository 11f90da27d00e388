import type { TestTask } from "../task.ts";
import { END, type Pass, show } from "./pass.ts";

/** What a run came to, as named facts: each operation's result, then what each caller was left with. */
export class Outcome {
  readonly facts: Map<string, string> = new Map();
  /** The results of steps that were run in two passes, and did not throw. */
  readonly repeated: Set<string> = new Set();

  constructor(tasks: readonly TestTask[], passes: ReadonlyMap<string, readonly Pass[]>) {
    const ids = tasks.flatMap(({ id, contextId }) => [id ?? [], contextId].flat());
    const anonymous = (text: string): string =>
      ids.reduce((result, id) => result.replaceAll(id, "ID"), text);

    tasks.forEach((task, index) => {
      const label = (what: string): string =>
        anonymous(tasks.length > 1 ? `${what} of task ${index + 1}` : what);
      const own = passes.get(task.id ?? "") ?? [];

      for (const { name, result } of own.flatMap(({ calls }) => calls)) {
        if (name === END || result === undefined) continue;
        const fact = label(`the result of ${name}`);
        this.facts.set(fact, anonymous(result));
        const isRepeated = own.filter(({ stepsRun }) => stepsRun.has(name)).length > 1;
        if (isRepeated && !result.startsWith("threw ")) this.repeated.add(fact);
      }

      const set = (what: string, value: unknown): void =>
        void this.facts.set(label(what), anonymous(show(value)));
      set("the state", task.state);
      set("the reason", task.reason);
      set("the question", task.question?.text);
      // How much of an artifact was streamed before a cancel or a failure is a matter of timing.
      if (task.state !== "TASK_STATE_COMPLETED") return;
      for (const { name, parts } of task.artifacts) set(`the artifact "${name}"`, parts);
      set("the text", task.text);
    });
  }

  /** The facts that the two do not share, this one's in order first. */
  differences(other: Outcome): string[] {
    const names = new Set([...this.facts.keys(), ...other.facts.keys()]);
    return [...names].filter((name) => this.facts.get(name) !== other.facts.get(name));
  }
}
