import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { ProtocolError } from "./errors.ts";
import { part } from "./message.ts";
import { sendMessageRequest } from "./requests.ts";
import { base64, flag, integer, read, role, taskState, timestamp, wireObject } from "./spelling.ts";
import { isTerminal, TASK_STATES } from "./states.ts";

const SEEDED = { seed: 1, numRuns: 300 };
const SCHEMAS = { taskState, role, timestamp, base64, flag, integer };
const send = sendMessageRequest(10);
const message = { messageId: "m", role: "ROLE_USER", parts: [{ text: "go" }] };

test.each([
  ["taskState", "canceled", "TASK_STATE_CANCELED"],
  ["taskState", "TASK_STATE_CANCELLED", "TASK_STATE_CANCELED"],
  ["taskState", "input-required", "TASK_STATE_INPUT_REQUIRED"],
  ["taskState", "auth-required", "TASK_STATE_AUTH_REQUIRED"],
  ["taskState", 7, "TASK_STATE_REJECTED"],
  ["role", "user", "ROLE_USER"],
  ["role", "agent", "ROLE_AGENT"],
  ["role", 2, "ROLE_AGENT"],
  ["flag", "false", false],
  ["integer", "-3", -3],
  ["base64", "AAEC\r\nAw==", "AAECAw=="],
])("M1: the %s %j is read as %j", (name, spelling, strict) => {
  expect(read(SCHEMAS[name], spelling)).toBe(strict);
});

test.each([
  ["taskState", ["done", "success", "", 9, -1, true]],
  ["role", ["banana", "ROLE_UNSPECIFIED", 0, ["user"]]],
  ["flag", ["no", 0, 1]],
  ["integer", ["", "1e3", "0x10", 1.5, 2 ** 53]],
  ["base64", ["A", "A=AA", "AA AA", "data:text/plain;base64,AA==", 1234]],
  ["timestamp", ["2026-02-30T10:00:00Z", "2026-03-01T25:00:00Z", "01/03/2026", 1772359200000]],
])("a %s is never guessed from %j", (name, spellings) => {
  for (const spelling of spellings) {
    expect(() => read(SCHEMAS[name], spelling), `${spelling}`).toThrow(ProtocolError);
  }
});

test("M1: strict states are read as they are, and an unknown one is no ending", () => {
  expect(TASK_STATES.map((state) => read(taskState, state))).toEqual(TASK_STATES);
  expect(isTerminal(read(taskState, "unknown"))).toBe(false);
});

test("M2: fields are read in snake_case, the strict name wins, and null is absent", () => {
  const schema = wireObject({ lastChunk: flag.optional() });
  expect(read(schema, { last_chunk: true, final: true })).toStrictEqual({ lastChunk: true });
  expect(read(schema, { last_chunk: true, lastChunk: false })).toStrictEqual({ lastChunk: false });
  expect(read(schema, { lastChunk: null })).toStrictEqual({});
});

test("M2: keys inside data and metadata are never touched", () => {
  const key = fc.constantFrom("my_key", "task_id", "media_type", "kind", "__proto__");
  const holds = (data, metadata) => {
    const before = JSON.stringify({ data, metadata });
    expect(JSON.stringify(read(part, JSON.parse(before)))).toBe(before);
  };
  const record = fc.dictionary(key, fc.jsonValue());
  fc.assert(fc.property(fc.oneof(record, fc.jsonValue()), record, holds), SEEDED);
});

test.each(["UTC", "Asia/Kolkata", "America/Los_Angeles"])(
  "M3: a time is read the same on a machine in %s",
  (zone) => {
    vi.stubEnv("TZ", zone);
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const spelling of [
      "2026-03-01T10:00:00.123456",
      "2026-03-01T11:00:00.123+01:00",
      "2026-03-01T11:00:00.123 01:00",
      "2026-03-01T04:30:00.123-0530",
      "2026-03-01 10:00:00.123z",
      "2026-03-01T10:00:00.123999999Z",
    ]) {
      expect(read(timestamp, spelling), spelling).toBe("2026-03-01T10:00:00.123Z");
    }
    expect(read(timestamp, "2026-03-01")).toBe("2026-03-01T00:00:00.000Z");
  },
);

test("bytes in either base64 alphabet come back in the standard one", () => {
  const holds = (bytes, alphabet) => {
    const buffer = Buffer.from(bytes);
    expect(read(base64, buffer.toString(alphabet))).toBe(buffer.toString("base64"));
  };
  fc.assert(fc.property(fc.uint8Array(), fc.constantFrom("base64", "base64url"), holds), SEEDED);
});

test("any value in any field of a message is refused by name, or read in a form that is stable", () => {
  const fields = [...Object.keys(message), "taskId", "metadata", "extensions", "referenceTaskIds"];
  const holds = (field, value) => {
    const request = { message: { ...message, [field]: value } };
    const { success, data } = send.safeParse(request);
    if (success) expect(read(send, data)).toEqual(data);
    else expect(() => read(send, request)).toThrow(`Invalid message.${field}`);
  };
  fc.assert(fc.property(fc.constantFrom(...fields), fc.jsonValue(), holds), SEEDED);
});

test.each(["parts", "extensions", "referenceTaskIds"])(
  "a long list of wrong %s costs one issue, not one for each",
  (field) => {
    const { error } = send.safeParse({ message: { ...message, [field]: Array(1000).fill(1) } });
    expect(error.issues).toHaveLength(1);
  },
);
