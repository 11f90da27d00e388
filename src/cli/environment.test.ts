import { expect, test } from "vitest";
import { explain } from "../protocol/errors.ts";
import { merged, readEnvironment } from "./environment.ts";

function refusal(env) {
  try {
    return readEnvironment(env);
  } catch (error) {
    return explain(error);
  }
}

test.each([
  ["PORT", ' "8080"\r', { port: 8080 }],
  ["PORT", "", {}],
  ["LOG", "DEBUG", { log: "debug" }],
  ["LEASE", "30 s", { lease: "30 s" }],
  ["LEGACY_CARD", "Off", { legacyCard: false }],
  ["SIGN_CARDS", "true", { signCards: true }],
  ["SECRET", '"12345"\n', { secret: '"12345"' }],
  ["LIMITS_RUNNING_TASKS", "10_000", { limits: { runningTasks: 10_000 } }],
  ["CALLER_LIMITS_REQUESTS", "60", { callerLimits: { requests: 60 } }],
  ["FILES_S3_BUCKET", "2027", { files: { s3: { bucket: "2027" } } }],
  ["FILES_S3_PREFIX", "a,b", { files: { s3: { prefix: "a,b" } } }],
  ["GRPC_TLS_KEY", "one\ntwo", { grpcTls: { key: "one\ntwo" } }],
  ["WEBHOOKS_RETRY_MAX_DELAY", "1h", { webhooks: { retry: { maxDelay: "1h" } } }],
  ["WEBHOOKS_ALLOW", "[::1]:80, a.test,", { webhooks: { allow: ["[::1]:80", "a.test"] } }],
  ["WEBHOOKS_ONLY", "[]", { webhooks: { only: [] } }],
  ["CORS", '["https://a.test"]', { cors: ["https://a.test"] }],
  ["CORS", '"https://a.test", "https://b.test"', { cors: ["https://a.test", "https://b.test"] }],
  ["RETENTION", "30d", { retention: [{ after: "30d" }] }],
  ["RETENTION", '{"agent":"a","after":"1d"}', { retention: [{ agent: "a", after: "1d" }] }],
  ["REMOTES", '{"a":{"credentials":"x"}}', { remotes: { a: { credentials: "x" } } }],
])("LONGHAUL_%s=%j is read", (name, text, options) => {
  expect(readEnvironment({ [`LONGHAUL_${name}`]: text }).options).toEqual(options);
});

test.each([
  ["PROT", "80", "Did you mean LONGHAUL_PORT?"],
  ["PUBLICURL", "x", "Did you mean LONGHAUL_PUBLIC_URL?"],
  ["LIMITS__BACKLOG", "1", "Did you mean LONGHAUL_LIMITS_BACKLOG?"],
  ["BACKLOG", "1", "Did you mean LONGHAUL_LIMITS_BACKLOG?"],
  ["GRPC_CERT", "x", "Did you mean LONGHAUL_GRPC_TLS_CERT?"],
  ["GRPC_KEY", "x", "Did you mean LONGHAUL_GRPC_TLS_KEY?"],
  ["ALLOW_WEBHOOK", "x", "Did you mean LONGHAUL_WEBHOOKS_ALLOW?"],
  ["LIMIT", "{}", "Did you mean LONGHAUL_LIMITS?"],
  ["LOG_LEVEL", "warn", "Did you mean LONGHAUL_LOG?"],
  ["RETAIN", "1d", "Did you mean LONGHAUL_RETENTION?"],
  ["DATABASE_DSN", "x", "is not one of Longhaul's variables. Unset it"],
  ["STORE", "", "LONGHAUL_STORE is empty"],
  ["SECRET", " ", "LONGHAUL_SECRET is empty"],
  ["PUBLIC_URL", '""', "LONGHAUL_PUBLIC_URL is empty"],
  ["WEBHOOKS_ONLY", "", "LONGHAUL_WEBHOOKS_ONLY is empty"],
  ["PORT", "http", "Invalid LONGHAUL_PORT. Use a whole number"],
  ["LIMITS_BACKLOG", "1,000", "Use a whole number"],
  ["LIMITS_BACKLOG", "1.000", "Use a whole number"],
  ["LEASE", "30", "not a duration"],
  ["POLICY", "mine", "Invalid LONGHAUL_POLICY. must be a function"],
  ["AUTHENTICATE", "key", "Use apiKeys"],
  ["LIMITS", '{"backlg":1}', 'Did you mean "backlog"?'],
  ["REMOTES", '{"a":"nowhere"}', 'Invalid "a.url" in LONGHAUL_REMOTES'],
])("LONGHAUL_%s=%j is refused: %s", (name, text, words) => {
  expect(refusal({ [`LONGHAUL_${name}`]: text })).toContain(words);
});

test("broken JSON is not repeated, since it may hold a credential", () => {
  expect(refusal({ LONGHAUL_REMOTES: '{"a":hunter2}' })).toMatch(/^(?!.*hunter2).*Use JSON/);
});

test("the client's variables, and those that Kubernetes sets for a Service, are passed over", () => {
  const env = {
    A2ACLI_TIMEOUT: "1s",
    LONGHAUL_PORT: "tcp://10.0.0.1:4100",
    LONGHAUL_PORT_4100_TCP_PROTO: "tcp",
    LONGHAUL_SERVICE_HOST: "10.0.0.1",
    LONGHAUL_DB_SERVICE_PORT_SQL: "5432",
  };
  expect(readEnvironment(env).options).toEqual({});
});

test("a member wins over its group and the file, whose other members stay; a list replaces", () => {
  const { options } = readEnvironment({
    LONGHAUL_WEBHOOKS_PER_HOST: "3",
    LONGHAUL_WEBHOOKS: '{"perHost":2,"allow":["b.test"]}',
  });
  const file = { webhooks: { perHost: 1, allow: ["a.test"], challenge: true } };
  expect(merged(file, options)).toEqual({
    webhooks: { perHost: 3, allow: ["b.test"], challenge: true },
  });
});
