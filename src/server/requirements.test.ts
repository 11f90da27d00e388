import { expect, test } from "vitest";
import { requireSize } from "./requirements.ts";

test("a message is measured to the byte, with its files", () => {
  const parts = [{ text: "語\n" }, { raw: "AAEC".repeat(100), filename: "é" }];
  const message = { messageId: "m", role: "ROLE_USER", parts };
  const eventBytes = Buffer.byteLength(JSON.stringify(message));
  requireSize({ eventBytes }, message);
  expect(() => requireSize({ eventBytes: eventBytes - 1 }, message)).toThrow("limits.eventBytes");
});
