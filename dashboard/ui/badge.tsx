import type { ReactNode } from "react";
import type { TaskState } from "../../src/protocol/types.ts";
import { STATE_NAMES } from "./format.ts";

export type Tone = "plain" | "busy" | "good" | "warn" | "bad";

export const STATE_TONES: Readonly<Record<TaskState, Tone>> = {
  TASK_STATE_UNSPECIFIED: "plain",
  TASK_STATE_SUBMITTED: "plain",
  TASK_STATE_WORKING: "busy",
  TASK_STATE_INPUT_REQUIRED: "warn",
  TASK_STATE_AUTH_REQUIRED: "warn",
  TASK_STATE_COMPLETED: "good",
  TASK_STATE_FAILED: "bad",
  TASK_STATE_CANCELED: "plain",
  TASK_STATE_REJECTED: "bad",
};

export function Badge(props: { tone?: Tone; title?: string; children: ReactNode }): ReactNode {
  return (
    <span className={`badge ${props.tone ?? "plain"}`} title={props.title}>
      {props.children}
    </span>
  );
}

export function StateBadge({ state }: { state: TaskState }): ReactNode {
  return <span className={`badge state ${STATE_TONES[state]}`}>{STATE_NAMES[state]}</span>;
}
