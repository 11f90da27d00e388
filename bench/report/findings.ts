import { table } from "./table.ts";

/** What a scenario found. */
export interface Findings {
  /** As Markdown. */
  tables: string[];
  verdicts?: Verdict[];
  /** What could not be measured. Any of these fails the run. */
  faults?: string[];
}

export interface Verdict {
  work: string;
  target: string;
  measured: string;
  isMet: boolean;
  /** For a target that is a ratio to a peer's rate. */
  lead?: Lead;
}

export interface Lead {
  peer: string;
  times: number;
  atLeast: number;
}

/** `isJudged` is false where the sizes were not those that the targets name. */
export function verdictTable(title: string, verdicts: Verdict[], isJudged: boolean): string {
  const rows = verdicts.map(({ work, target, measured, isMet }) => {
    const verdict = isMet ? "met" : "**missed**";
    return [work, target, measured, isJudged ? verdict : "not at full size"];
  });
  return table(title, ["Work", "Target", "Measured", "Verdict"], rows, 4);
}
