import { expect, test } from "vitest";
import { settingsFrom } from "./options.ts";

const settings = (options) => settingsFrom({ inspect: [], ...options });

test.each([
  ["store", { store: undefined }],
  ["secret", { secret: undefined }],
  ["operatorToken", { operatorToken: undefined }],
  ["authenticate", { authenticate: undefined }],
  ["callerLimits", { callerLimits: undefined }],
  ["publicUrl", { publicUrl: undefined }],
  ["grpcTls", { grpcPort: 0, grpcTls: undefined }],
  ["webhooks.only", { webhooks: { only: undefined } }],
  ["files.s3.endpoint", { files: { s3: { bucket: "b", endpoint: undefined } } }],
  ["retention[0].agent", { retention: [{ after: "1d", agent: undefined }] }],
])("%s, written but undefined, is refused by name", (name, options) => {
  expect(() => settings(options)).toThrow(`Invalid "${name}" for serve`);
});

test("one that is left out has its default, and so has a harmless one that is undefined", () => {
  const options = { port: undefined, files: { s3: { bucket: "b" } }, retention: [{ after: "1d" }] };
  expect(settings(options)).toMatchObject({ port: 4100, store: "sqlite:.longhaul/tasks.db" });
});
