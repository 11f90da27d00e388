import { LonghaulError } from "../protocol/errors.ts";

/**
 * `task.fail` has to throw to stop its caller. In a branch that nobody awaits, such as a timer
 * beside the main work, that would end the process.
 */
export function ignoreStrayEndings(): void {
  process.off("unhandledRejection", onRejection).on("unhandledRejection", onRejection);
}

function onRejection(reason: unknown): void {
  if (reason instanceof LonghaulError && reason.name === "AbortError") return;
  // Any other does what it would have done without this listener.
  if (process.listenerCount("unhandledRejection") === 1) throw reason;
}
