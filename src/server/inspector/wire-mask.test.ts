import { expect, test } from "vitest";
import { Mask } from "../../delegation/mask.ts";
import { secretsOfCredentials } from "../../delegation/secrets.ts";
import { maskedBody } from "./wire-mask.ts";

const mask = new Mask(() => secretsOfCredentials("t0k3n-xyzzy"));
const bodyWith = (word) =>
  String.raw`{"parts":[{"text": "\u00e9\/\\\"\n é ${word}"},{"raw":"${btoa(`\xff${word}`)}"}]}`;

test("a body with no secret is shown as it came, wherever it is cut", () => {
  const body = bodyWith("t0k3n-");
  for (let end = 0; end <= body.length; end++)
    expect(maskedBody(mask, body.slice(0, end))).toBe(body.slice(0, end));
});

test("a body with a secret says the same without it", () => {
  expect(JSON.parse(maskedBody(mask, bodyWith("t0k3n-xyzzy")))).toEqual(
    JSON.parse(bodyWith("[redacted]")),
  );
});
