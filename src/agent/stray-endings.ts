import { LonghaulError } from "../protocol/errors.ts";

/**
 * `task.fail` has to throw to stop its caller. In a branch that nobody awaits, such as a timer
 * beside the main work, that would end the process. Gives the function that undoes this.
 */
export function ignoreStrayEndings(): () => void {
  process.on("unhandledRejection", onRejection);
  return () => process.off("unhandledRejection", onRejection);
}

function onRejection(reason: unknown): void {
  if (reason instanceof LonghaulError && reason.name === "AbortError") return;
  // Any other does what it would have done without this listener.
  if (process.listeners("unhandledRejection").every((listener) => listener === onRejection))
    throw reason;
}
