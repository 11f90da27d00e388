import type { TaskSummary } from "../../src/server/operator/api.ts";

/** A tenant that only the request named is left out: here it would pass for the credential's. */
export function describeCaller({ caller, tenant }: TaskSummary): string {
  return tenant ? `${caller} of ${tenant}` : caller;
}
