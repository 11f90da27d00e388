import { LonghaulError } from "../../protocol/errors.ts";

export type FindingCode =
  /** Two passes over one task had the same results, and did different things. */
  | "NON_DETERMINISTIC"
  | "EFFECT_OUTSIDE_STEP"
  /** The crash changed how a task ended, or made the scenario throw. */
  | "OUTCOME_CHANGED";

export interface Finding {
  code: FindingCode;
  problem: string;
  /** What differed, a line each. */
  evidence: string[];
  fix: string;
  cause?: unknown;
}

/** What `crashTest` found. The message has it all, since a test runner prints nothing else. */
export class CrashTestError extends LonghaulError {
  override name: string = "CrashTestError";
  declare readonly code: FindingCode;
  /** Such as `just before the commit of the task's end`. Absent if it took no crash to find. */
  readonly boundary: string | undefined;

  constructor({ code, problem, evidence, fix, ...details }: Finding, boundary?: string) {
    const when = boundary ? `After a crash ${boundary}` : "Even with no crash";
    const lines = [`${when}, ${problem}:`, ...evidence.map((line) => `  ${line}`)];
    super(code, [...lines, `Likely fix: ${fix}`].join("\n"), { ...details, hint: fix });
    this.boundary = boundary;
  }
}

const CONTEXT: number = 60;
const WIDTH: number = 200;

/** Two labelled texts, cut down to where they first differ. */
export function contrast(...sides: [[string, string], [string, string]]): string[] {
  const [[, one], [, other]] = sides;
  let same = 0;
  while (same < one.length && one[same] === other[same]) same++;
  const from = same < WIDTH - CONTEXT ? 0 : same - CONTEXT;
  const width = Math.max(...sides.map(([label]) => label.length)) + 2;

  return sides.map(([label, text]) => {
    const [head, tail] = [from > 0 ? "…" : "", text.length > from + WIDTH ? "…" : ""];
    return `${label}:`.padEnd(width) + head + text.slice(from, from + WIDTH) + tail;
  });
}
