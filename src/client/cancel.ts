import type { Task } from "../protocol/types.ts";
import type { CallOptions } from "./calls.ts";
import { hasCode } from "./errors.ts";
import type { Remote } from "./remote.ts";
import { Retries } from "./retry.ts";

export interface CancelOptions extends CallOptions {
  reason?: string;
}

/** Cancelling twice is no error, whichever way the agent reads the specification (§3.1.5, §3.3.1). */
export async function cancel(
  { calls, settings }: Remote,
  id: string,
  options: CancelOptions,
): Promise<Task> {
  const { reason, signal } = options;
  const metadata = reason === undefined ? undefined : { reason };
  try {
    return await new Retries(settings, signal).run(() =>
      calls.cancelTask({ id, metadata }, options),
    );
  } catch (error) {
    if (!hasCode(error, "TASK_NOT_CANCELABLE")) throw error;
    const task = await new Retries(settings, signal).run(() => calls.getTask({ id }, options));
    if (task.status.state !== "TASK_STATE_CANCELED") throw error;
    return task;
  }
}
