import ms from "ms";
import { LonghaulError } from "./errors.ts";

/** Milliseconds, or text such as `"500ms"`, `"10s"`, `"1.5h"` or `"2 days"`. */
export type Duration = number | string;

const LONGEST: number = ms("100y");

/** `what` names the setting in the error. */
export function milliseconds(duration: Duration, what: string): number {
  // Text with no unit could mean seconds or milliseconds, and "3M" months or minutes.
  const hasUnit =
    typeof duration === "string" && /[a-z]\s*$/i.test(duration) && !/[\d ]M\s*$/.test(duration);
  const value: unknown = hasUnit ? ms(duration.trim() as ms.StringValue) : duration;
  if (typeof value === "number" && value >= 0 && value <= LONGEST) return Math.ceil(value);

  const shown = typeof duration === "string" ? JSON.stringify(duration) : String(duration);
  throw new LonghaulError("INVALID_DURATION", `${what} is ${shown}, which is not a duration`, {
    hint: 'Use a number and one unit, such as "500ms", "10s", "5m" (minutes), "1.5h" or "90d", up to 100 years',
  });
}

export function describeDuration(duration: number): string {
  return ms(duration, { long: true });
}
