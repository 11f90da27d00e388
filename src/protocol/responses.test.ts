import { expect, test, vi } from "vitest";
import { readEvent, taskPage } from "./responses.ts";
import { read } from "./spelling.ts";

const ids = { taskId: "t", contextId: "c" };
const statusIn = (status) => readEvent({ statusUpdate: { ...ids, status } }).statusUpdate.status;

test.each([
  ["canceled", "TASK_STATE_CANCELED"],
  ["TASK_STATE_CANCELLED", "TASK_STATE_CANCELED"],
  ["input-required", "TASK_STATE_INPUT_REQUIRED"],
  [3, "TASK_STATE_COMPLETED"],
  ["done", "TASK_STATE_UNSPECIFIED"],
  [undefined, "TASK_STATE_UNSPECIFIED"],
])("M1: the state %j is %s", (state, expected) => {
  expect(statusIn({ state }).state).toBe(expected);
});

test("M1: a role is read in the old spelling", () => {
  expect(readEvent({ message: { role: "user", parts: [] } }).message.role).toBe("ROLE_USER");
});

test("M2: snake_case is read, but not inside metadata or data", () => {
  const own = { my_key: 1 };
  const artifact = { artifact_id: "a", parts: [{ data: own, media_type: "application/json" }] };
  const update = {
    task_id: "t",
    context_id: "c",
    last_chunk: true,
    append: "false",
    metadata: own,
    artifact,
  };
  expect(readEvent({ artifact_update: update })).toEqual({
    artifactUpdate: {
      ...ids,
      lastChunk: true,
      append: false,
      metadata: own,
      artifact: { artifactId: "a", parts: [{ data: own, mediaType: "application/json" }] },
    },
  });
});

test.each([
  "2026-03-01T10:00:00.123456",
  "2026-03-01T11:00:00.123+01:00",
  "2026-03-01T10:00:00.123456789Z",
])("M3: %s is one instant, whatever the local zone", (timestamp) => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  expect(statusIn({ timestamp }).timestamp).toBe("2026-03-01T10:00:00.123Z");
  vi.unstubAllEnvs();
});

test("a timestamp that cannot be read is left out", () => {
  expect(statusIn({ state: "working", timestamp: "noon" })).toEqual({
    state: "TASK_STATE_WORKING",
  });
});

test("M4: a final 0.3 update is the pause that it names", () => {
  const update = {
    kind: "status-update",
    ...ids,
    final: true,
    status: { state: "input-required" },
  };
  expect(readEvent(update)).toEqual({
    statusUpdate: { ...ids, status: { state: "TASK_STATE_INPUT_REQUIRED" } },
  });
});

test("0.3 files, and parts whose empty text was left out, are read", () => {
  const parts = [{ kind: "file", file: { bytes: "aGk", name: "f", mimeType: "text/plain" } }, {}];
  expect(readEvent({ kind: "message", parts }).message.parts).toEqual([
    { raw: "aGk=", filename: "f", mediaType: "text/plain" },
    { text: "" },
  ]);
});

test("N1: a page with nothing in it is the last", () => {
  expect(read(taskPage, { tasks: null })).toMatchObject({ tasks: [], nextPageToken: "" });
});

test("a plain chunk is read exactly as the schema would read it", () => {
  const outcome = (event) => {
    try {
      return readEvent(event);
    } catch (error) {
      return error.field;
    }
  };
  const places = [
    ...["taskId", "contextId", "append", "lastChunk", "metadata", "artifact", "constructor"].map(
      (key) => [0, key],
    ),
    ...["artifactId", "name", "parts", "metadata"].map((key) => [1, key]),
    ...["text", "mediaType", "filename", "raw", "kind"].map((key) => [2, key]),
  ];

  for (const [depth, key] of places) {
    for (const value of [undefined, null, "", "x", "true", "\n", 1, true, {}, []]) {
      const part = { text: "x" };
      const artifact = { artifactId: "a", parts: [part] };
      const update = { ...ids, artifact, append: true };
      [update, artifact, part][depth][key] = value;
      const plain = JSON.parse(JSON.stringify(update));
      // Only the strict spelling can skip the schema.
      expect(outcome({ artifactUpdate: plain })).toEqual(outcome({ artifact_update: plain }));
    }
  }
});
