import { join } from "node:path";
import { tempDir } from "./temp.ts";

export const TEST_SECRET = "a secret for tests";

/** The URL of an empty store that lasts as long as the test. */
export async function freshStore() {
  return `sqlite:${join(tempDir(), "tasks.db")}`;
}
