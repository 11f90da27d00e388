import type { ReactNode } from "react";
import type { TaskSummary } from "../../src/server/operator/api.ts";
import { Badge } from "../ui/badge.tsx";

export const STUCK: string =
  "It has waited for a person for over an hour, or is due and no node has taken it";
export const STRANDED: string = "Its agent and revision are not served here, so it cannot go on";

export function Flags({ task }: { task: TaskSummary }): ReactNode {
  return (
    <>
      {task.isStuck && (
        <Badge tone="bad" title={STUCK}>
          Stuck
        </Badge>
      )}
      {task.isStranded && (
        <Badge tone="bad" title={STRANDED}>
          Stranded
        </Badge>
      )}
    </>
  );
}
