import type { TaskState } from "./types.ts";

/** In the order of the protobuf enum, so an index is the state's number. */
export const TASK_STATES: readonly TaskState[] = [
  "TASK_STATE_UNSPECIFIED",
  "TASK_STATE_SUBMITTED",
  "TASK_STATE_WORKING",
  "TASK_STATE_COMPLETED",
  "TASK_STATE_FAILED",
  "TASK_STATE_CANCELED",
  "TASK_STATE_INPUT_REQUIRED",
  "TASK_STATE_REJECTED",
  "TASK_STATE_AUTH_REQUIRED",
];

export const TERMINAL_STATES: readonly TaskState[] = [
  "TASK_STATE_COMPLETED",
  "TASK_STATE_FAILED",
  "TASK_STATE_CANCELED",
  "TASK_STATE_REJECTED",
];

export function isTerminal(state: TaskState): boolean {
  return TERMINAL_STATES.includes(state);
}

/** The task waits for its caller. */
export function isInterrupted(state: TaskState): boolean {
  return state === "TASK_STATE_INPUT_REQUIRED" || state === "TASK_STATE_AUTH_REQUIRED";
}

/** Reads a state in any spelling met in the field: `input-required`, `CANCELLED`, the enum number. */
export function readState(spelling: string | number): TaskState | undefined {
  if (typeof spelling === "number") return TASK_STATES[spelling];

  const name = spelling
    .trim()
    .toUpperCase()
    .replaceAll("-", "_")
    .replace(/^(TASK_STATE_)?/, "TASK_STATE_")
    .replace("CANCELLED", "CANCELED")
    .replace("UNKNOWN", "UNSPECIFIED");
  return TASK_STATES.find((state) => state === name);
}
