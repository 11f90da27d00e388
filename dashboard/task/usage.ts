import type { Usage } from "../../src/protocol/usage.ts";
import { formatNumber } from "../ui/format.ts";

/** Cost first. A total that leaves out tasks which reported nothing is only a lower bound. */
export function describeUsage({ cost, unreportedTasks, ...counts }: Usage): string {
  const all = Object.entries({ ...(cost !== undefined && { cost }), ...counts });
  const text = all.map(([name, count]) => `${name} ${formatNumber(count)}`).join(", ");
  return text && unreportedTasks ? `${text} or more` : text;
}
