import { z } from "zod";
import { task } from "../protocol/responses.ts";
import { requiredId } from "../protocol/spelling.ts";
import type { Task } from "../protocol/types.ts";
import { ClientError } from "./errors.ts";

/** A handle as plain JSON. It holds the task's content, and no credentials. */
export interface SavedHandle {
  url: string;
  taskId: string;
  /** As far as the handle's updates had been read. */
  seen?: Task;
  /** The generation of `seen`, where the agent can replay from one. */
  cursor?: number;
}

const savedHandle: z.ZodType<SavedHandle> = z
  .object({
    url: z.string(),
    taskId: requiredId,
    seen: task.optional(),
    cursor: z.int().min(0).optional(),
  })
  .refine(({ seen, taskId }) => !seen || seen.id === taskId);

export function readSaved(saved: unknown): SavedHandle {
  const { data, error: cause } = savedHandle.safeParse(saved);
  if (data) return data;
  throw new ClientError("INVALID_OPTION", "This is not a saved handle", {
    hint: "Give the object that handle.save() returned; if it was stored as JSON, parse it first",
    cause,
  });
}
