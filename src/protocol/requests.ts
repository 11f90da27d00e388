/** Reading the parameters of each A2A method. */

import { z } from "zod";
import { message } from "./message.ts";
import {
  flag,
  integer,
  metadata,
  optionalId,
  requiredId,
  strings,
  taskState,
  timestamp,
  wireObject,
} from "./spelling.ts";
import type {
  CancelTaskRequest,
  GetTaskRequest,
  ListTasksRequest,
  SendMessageRequest,
  SubscribeToTaskRequest,
  TaskPushNotificationConfig,
} from "./types.ts";

const MAX_TENANT_LENGTH: number = 128;

export const tenantName: z.ZodType<string> = z
  .string()
  .max(MAX_TENANT_LENGTH, `is longer than the limit of ${MAX_TENANT_LENGTH} characters`)
  .pipe(requiredId);

/** What a request of any method may have. */
export const tenantRequest: z.ZodType<{ tenant: string }> = wireObject({ tenant: tenantName });

export const pushConfig: z.ZodType<TaskPushNotificationConfig> = wireObject({
  url: z.string(),
  id: optionalId,
  taskId: optionalId,
  token: z.string().optional(),
  authentication: wireObject({ scheme: z.string(), credentials: z.string().optional() }).optional(),
});

/** Names one push configuration, to get or delete. */
export const pushConfigRequest: z.ZodType<{ taskId: string; id: string }> = wireObject({
  taskId: requiredId,
  id: requiredId,
});

export interface ListPushConfigsRequest {
  taskId: string;
  pageSize?: number;
  pageToken?: string;
}

const pageSize: z.ZodType<number> = integer.refine((size) => size >= 0, "must not be negative");

export const listPushConfigsRequest: z.ZodType<ListPushConfigsRequest> = wireObject({
  taskId: requiredId,
  pageSize: pageSize.optional(),
  pageToken: optionalId,
});

export function sendMessageRequest(maxParts: number): z.ZodType<SendMessageRequest> {
  const request = wireObject({
    message: message(maxParts).refine((sent) => sent.role === "ROLE_USER", {
      path: ["role"],
      error: "must be ROLE_USER in a message sent to an agent",
    }),
    configuration: wireObject({
      acceptedOutputModes: strings.optional(),
      taskPushNotificationConfig: pushConfig.optional(),
      historyLength: integer.optional(),
      returnImmediately: flag.optional(),
    }).optional(),
    metadata: metadata.optional(),
  });
  return z.compile(request);
}

export const getTaskRequest: z.ZodType<GetTaskRequest> = wireObject({
  id: requiredId,
  historyLength: integer.optional(),
});

const MAX_REASON_LENGTH: number = 4096;

export const cancelTaskRequest: z.ZodType<CancelTaskRequest> = wireObject({
  id: requiredId,
  metadata: metadata
    .refine(({ reason }) => typeof reason !== "string" || reason.length <= MAX_REASON_LENGTH, {
      path: ["reason"],
      error: `is longer than the limit of ${MAX_REASON_LENGTH} characters`,
    })
    .optional(),
});

export const subscribeToTaskRequest: z.ZodType<SubscribeToTaskRequest> = wireObject({
  id: requiredId,
});

export const listTasksRequest: z.ZodType<ListTasksRequest> = wireObject({
  contextId: optionalId,
  status: taskState.optional(),
  pageSize: pageSize.optional(),
  pageToken: z.string().optional(),
  historyLength: integer.optional(),
  statusTimestampAfter: timestamp.optional(),
  includeArtifacts: flag.optional(),
});

/** The body of `POST /tasks/ID/credentials/NAME`, with the two path segments. */
export interface SupplyCredentialRequest {
  id: string;
  name: string;
  credential: string;
}

export const supplyCredentialRequest: z.ZodType<SupplyCredentialRequest> = wireObject({
  id: requiredId,
  name: requiredId,
  credential: z.string().min(1, "must not be empty"),
});
