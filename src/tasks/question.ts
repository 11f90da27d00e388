import type { TaskRow } from "../store/rows.ts";

/** The question that a task shows, as kept on its row. */
export interface OpenQuestion {
  operation: "ask" | "authorize";
  name: string;
  timeout: number;
  expiresAt: number;
  /** An answer has to pass a schema that only the agent's code knows. */
  hasSchema: boolean;
}

export function openQuestion(task: Pick<TaskRow, "question">): OpenQuestion | undefined {
  return task.question === null ? undefined : (JSON.parse(task.question) as OpenQuestion);
}
