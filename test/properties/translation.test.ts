import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { RPCS } from "../../src/client/grpc/codec.ts";
import { canonicalJson } from "../../src/protocol/json.ts";
import { legacyDepartures } from "../../src/protocol/legacy/departures.ts";
import { readEvent, writeEvent } from "../../src/protocol/legacy/events.ts";
import {
  readPushConfig,
  readSend,
  writePushConfig,
  writeSend,
} from "../../src/protocol/legacy/requests.ts";
import {
  readRequirements,
  readSchemes,
  writeRequirements,
  writeSchemes,
} from "../../src/protocol/legacy/security.ts";
import { writeTextChunk } from "../../src/protocol/legacy/text-chunk.ts";
import { pushConfig, sendMessageRequest } from "../../src/protocol/requests.ts";
import * as responses from "../../src/protocol/responses.ts";
import { read } from "../../src/protocol/spelling.ts";
import { TASK_STATES } from "../../src/protocol/states.ts";
import { runs } from "./mutation.ts";

const RUNS = runs(300);
const sent = (value) => JSON.parse(JSON.stringify(value));
const some = (required, optional) =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required) });
const list = (item) => fc.array(item, { minLength: 1, maxLength: 3 });

const id = fc.stringMatching(/^[\w-]{1,8}$/);
// Keys that the translation itself looks for, to show that it never enters a user's values.
const key = fc.constantFrom("data", "value", "kind", "content", "parts", "file", "status", "final");
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(null, false, 0, "", "task"),
    list(tie("value")),
    fc.dictionary(key, tie("value"), { maxKeys: 2 }),
  ),
}));
const metadata = fc.dictionary(key, value, { minKeys: 1, maxKeys: 2 });

const file = { filename: id, mediaType: id, metadata };
const parts = list(
  fc.oneof(
    some({ text: fc.string({ unit: "grapheme" }) }, { metadata }),
    some({ raw: fc.uint8Array().map((bytes) => Buffer.from(bytes).toString("base64")) }, file),
    some({ url: id }, file),
    some({ data: value }, { metadata }),
  ),
);

const webhook = { id, token: id, authentication: some({ scheme: id }, { credentials: id }) };

function shapes(parts, metadata, hasReferences) {
  const messageFrom = (...roles) =>
    some(
      { messageId: id, role: fc.constantFrom(...roles), parts },
      {
        taskId: id,
        contextId: id,
        metadata,
        extensions: list(id),
        ...(hasReferences && { referenceTaskIds: list(id) }),
      },
    );
  const message = messageFrom("ROLE_USER", "ROLE_AGENT");
  const status = some(
    { state: fc.constantFrom(...TASK_STATES) },
    { message, timestamp: fc.constant("2026-03-01T10:00:00.000Z") },
  );
  const artifact = some({ artifactId: id, parts }, { name: id, description: id, metadata });
  const ids = { taskId: id, contextId: id };
  const event = fc.oneof(
    fc.record({ message }),
    fc.record({
      task: some(
        { id, contextId: id, status },
        { artifacts: list(artifact), history: list(message), metadata },
      ),
    }),
    fc.record({ statusUpdate: some({ ...ids, status }, { metadata }) }),
    fc.record({
      artifactUpdate: some(
        { ...ids, artifact },
        { append: fc.boolean(), lastChunk: fc.boolean(), metadata },
      ),
    }),
  );

  return { messageFrom, event };
}

test("every event is read back from protobuf as it was", () => {
  const text = fc.oneof(
    fc.string({ unit: "binary", maxLength: 4 }),
    fc.constantFrom("__proto__", "a__proto__", "fields", "$case", "toJSON", "constructor"),
  );
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 2 },
      fc.jsonValue({ maxDepth: 0 }),
      text,
      fc.array(tie("json"), { maxLength: 2 }),
      fc.dictionary(fc.oneof(key, text), tie("json"), { maxKeys: 2 }),
    ),
  }));
  const anyMetadata = fc.dictionary(fc.oneof(key, text), json, { maxKeys: 2 });
  const anyParts = fc.oneof(parts, list(some({ data: json }, file)), list(some({ text }, file)));
  const { encode, decode } = RPCS.SendStreamingMessage.response;
  // Protobuf leaves out a flag that is false.
  const plain = (event) =>
    canonicalJson(responses.readEvent(event)).replace(/"(append|lastChunk)":false,/g, "");
  const holds = (event) => {
    expect(plain(decode(encode(JSON.stringify(event))))).toBe(plain(event));
  };
  fc.assert(fc.property(shapes(anyParts, anyMetadata, true).event, holds), RUNS);
});

describe.each(["schema", "proto"])("in the %s spelling of 0.3", (dialect) => {
  const { messageFrom, event } = shapes(parts, metadata, dialect === "schema");

  test("every event is valid, and is read back as it was", () => {
    const holds = (event, final) => {
      const json = sent(writeEvent(event, dialect, final));
      expect(legacyDepartures("response", json, dialect)).toEqual([]);
      expect(responses.readEvent(readEvent(json, dialect))).toEqual(event);
    };
    fc.assert(fc.property(event, fc.boolean(), holds), RUNS);
  });

  test("the short way with a text chunk gives what the long way does", () => {
    const text = fc.string({ unit: fc.constantFrom('"', "\\", "}]", '"}]', "語", "\n") });
    const part = some({ text }, { mediaType: id });
    const chunk = fc
      .tuple(fc.oneof(id, text), fc.oneof(list(part), parts), metadata)
      .map(([name, parts, metadata]) => {
        const artifact = { artifactId: "a", name, parts, metadata };
        return {
          artifactUpdate: { taskId: "t", contextId: "c", artifact, append: true, metadata },
        };
      });
    let shortened = 0;
    const holds = (event) => {
      const json = writeTextChunk(JSON.stringify(event), dialect);
      if (json === undefined) return;
      shortened++;
      expect(JSON.parse(json)).toEqual(sent(writeEvent(event, dialect, false)));
    };
    fc.assert(fc.property(fc.oneof(chunk, event), holds), RUNS);
    expect(shortened).toBeGreaterThan(0);
  });

  test("every send is read back as it was", () => {
    const configuration = some(
      { returnImmediately: fc.boolean() },
      {
        historyLength: fc.nat(),
        acceptedOutputModes: list(id),
        taskPushNotificationConfig: some({ url: id }, webhook),
      },
    );
    const schema = sendMessageRequest(10);
    const holds = (request) => {
      expect(read(schema, readSend(sent(writeSend(request, dialect)), dialect))).toEqual(request);
    };
    fc.assert(
      fc.property(some({ message: messageFrom("ROLE_USER"), configuration }, { metadata }), holds),
      RUNS,
    );
  });

  test("every push configuration is read back as it was", () => {
    const holds = (config) => {
      expect(read(pushConfig, readPushConfig(sent(writePushConfig(config, dialect))))).toEqual(
        config,
      );
    };
    fc.assert(fc.property(some({ taskId: id, url: id }, webhook), holds), RUNS);
  });

  test("other JSON in place of a send is refused as invalid", () => {
    const schema = sendMessageRequest(10);
    const holds = (params) => {
      expect(() => read(schema, readSend(params, dialect))).toThrow(
        expect.objectContaining({ code: "INVALID_PARAMS" }),
      );
    };
    const configuration = fc.oneof(
      value,
      some({}, { blocking: value, pushNotificationConfig: some({}, { authentication: value }) }),
    );
    fc.assert(fc.property(some({}, { message: value, configuration }), holds), RUNS);
  });
});

test("a push configuration's name is passed over if it is not text", () => {
  const given = { name: { toString: null }, pushNotificationConfig: { url: "u" } };
  expect(readPushConfig(given)).toEqual({ url: "u" });
});

test("a card's security is read back as it was", () => {
  const schemes = {
    key: { apiKeySecurityScheme: { location: "query", name: "key" } },
    jwt: { httpAuthSecurityScheme: { scheme: "Bearer", bearerFormat: "JWT" } },
    tls: { mtlsSecurityScheme: {} },
  };
  const requirements = [{ schemes: { key: { list: [] }, jwt: { list: ["read"] } } }];
  expect(readSchemes(sent(writeSchemes(schemes)))).toEqual(schemes);
  expect(writeRequirements(requirements)).toEqual([{ key: [], jwt: ["read"] }]);
  expect(readRequirements(writeRequirements(requirements))).toEqual(requirements);
});
