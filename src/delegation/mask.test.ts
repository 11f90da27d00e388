import { text as textOf } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { TaskReducer } from "../protocol/reducer.ts";
import { Chunks } from "./chunks.ts";
import { Mask } from "./mask.ts";
import { secretsOfAnswer } from "./secrets.ts";
import { Sent } from "./sent.ts";

const TOKEN = "sk-live-81f3";

function maskOf(credentials, url = "https://agent.test") {
  const sent = new Sent(url);
  sent.note(credentials);
  return new Mask(() => sent.secrets);
}

const chunk = (part, append = true, artifactId = "a") => ({
  artifact: { artifactId, parts: [part].flat() },
  append,
});

function through(mask, updates, stored) {
  const chunks = new Chunks(mask, stored);
  return [...updates.flatMap((update) => chunks.pass(update)), ...chunks.rest()];
}

function folded(updates) {
  const reducer = new TaskReducer();
  for (const artifactUpdate of updates) reducer.apply({ artifactUpdate });
  return reducer.task().artifacts;
}

test.each([
  [TOKEN, `a${TOKEN}b`, "a[redacted]b"],
  ["a+b/c=12", "a%2Bb%2Fc%3D12", "[redacted]"],
  ["test", "A test of Bearer test, Bearer testing", "A test of Bearer [redacted], Bearer testing"],
  ["password", "Reset your password", "Reset your password"],
  [{ "x-api-key": "admin" }, "admin X-Api-Key: admin", "admin X-Api-Key: [redacted]"],
  [{ "x-api-key": "admin" }, '{"x-api-key":"admin"}', '{"x-api-key":"[redacted]"}'],
  [{ cookie: `lang=en; sid=${TOKEN}` }, `en ${TOKEN}`, "en [redacted]"],
  [{ "x-seal": "0123456789abcdef" }, "0123456789abcdef", "[redacted]"],
  [{ "x-seal": "q7Zr-Tw4k_Pn9x-Lm2B" }, "q7Zr-Tw4k_Pn9x-Lm2B", "[redacted]"],
  [{ "x-session-id": TOKEN }, TOKEN, "[redacted]"],
  [{ "x-tenant-id": "0123456789abcdef" }, "0123456789abcdef", "0123456789abcdef"],
  [{ "api-version": "2024-10-21" }, "On 2024-10-21", "On 2024-10-21"],
  [`Basic ${btoa("ann:admin")}`, `${btoa("ann:admin")} admin`, "[redacted] admin"],
  [`Token token="${TOKEN}", realm="shop"`, `${TOKEN} shop`, "[redacted] shop"],
  ["", "Bearer of news", "Bearer of news"],
])("sent %j, an agent that says %j has said %j", (credentials, said, stored) => {
  expect(maskOf(credentials).text(said)).toBe(stored);
});

test.each([
  ["ann:p%40ss-w0rd@agent.test", "ann p@ss-w0rd", "ann [redacted]"],
  ["admin:admin@agent.test", "The admin is admin:admin", "The admin is admin:[redacted]"],
  ["agent.test?key=test&lang=en", "test /?key=test&lang=en", "test /?key=[redacted]&lang=en"],
  ["agent.test?sig=ab+cd%2fef1", "ab+cd%2fef1 ab cd/ef1", "[redacted] [redacted]"],
  ["agent.test?0123456789abcdef", "0123456789abcdef", "[redacted]"],
])("called at %j, an agent that says %j has said %j", (address, said, stored) => {
  expect(maskOf(undefined, `https://${address}`).text(said)).toBe(stored);
});

test.each([
  ["accept", "application/json"],
  ["x-workspace", "marketing-europe"],
  ["x-period", "financial-year-2026"],
  ["x-tenant", "72f988bf-86f1-41af-91ab-2d7cd011db47"],
  ["x-on-behalf-of", "ann.lee@example.com"],
  ["x-auth-email", "ann@example.com"],
  ["x-authenticated-user", "ann.lee"],
  ["x-authenticated-user", "Ann Lee-Smithson"],
  ["x-author", "Ann Lee-Smithson"],
  ["x-assignee", "support-team"],
  ["x-token-type", "access_token"],
  ["keywords", "solar-panels"],
  ["cookie", "timezone=Europe/London"],
])("%s: %s is no secret", (name, value) => {
  const said = { text: `For ${value}`, [name]: value };
  expect(maskOf({ [name]: value }).value(said)).toEqual(said);
  if (name !== "cookie")
    expect(maskOf(undefined, `https://agent.test?${name}=${value}`).value(said)).toEqual(said);
});

test("a weak secret in data is masked only under its own name", () => {
  expect(maskOf({ "x-api-key": "admin" }).value([{ role: "admin", "x-api-key": "admin" }])).toEqual(
    [{ role: "admin", "x-api-key": "[redacted]" }],
  );
});

test("of an authorization in words, only what looks like a token is masked", () => {
  const honest = "Internationalization of report-2026-final.pdf, see https://example.com/faq/12";
  const text = `${honest}, use ghp_0123456789abcdef.`;
  const mask = new Mask(() => secretsOfAnswer("message", JSON.stringify({ parts: [{ text }] })));
  expect(mask.text(text)).toBe(`${honest}, use [redacted].`);
});

test("a huge authorization gives only so much to look for", () => {
  const text = Array.from({ length: 10_000 }, (_, index) => `key=${1e15 + index}a`).join(", ");
  const answers = { credential: text, message: JSON.stringify({ parts: [{ text }] }) };
  for (const [form, answer] of Object.entries(answers))
    expect(JSON.stringify(secretsOfAnswer(form, answer)).length).toBeLessThan(50_000);
});

const cuts = (text) =>
  fc.uniqueArray(fc.nat(text.length), { size: "medium" }).map((places) => {
    const ends = [...places.sort((a, b) => a - b), text.length];
    return ends.map((end, index) => text.slice(ends[index - 1] ?? 0, end));
  });
const base64 = (text) => Buffer.from(text).toString("base64");

test("however a secret is cut into chunks, no more than three characters of it are passed on", () => {
  const said = `sk-sk-li ${TOKEN}${TOKEN} é sk-live`;
  fc.assert(
    fc.property(cuts(said), fc.boolean(), (pieces, isFile) => {
      const updates = pieces.map((text, index) =>
        chunk(isFile ? { raw: base64(text) } : { text }, index > 0),
      );
      const [{ parts }] = folded(through(maskOf(TOKEN), updates));
      expect(parts.map(({ text, raw }) => text ?? Buffer.from(raw, "base64")).join("")).toMatch(
        /^sk-sk-li ((s|sk|sk-)?\[redacted\]){2} é sk-live$/,
      );
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("however a download is cut, its secrets are masked and its other bytes are kept", async () => {
  await fc.assert(
    fc.asyncProperty(cuts(`\xff\0sk-${TOKEN}\x80sk-l`), async (pieces) => {
      let text = "";
      const bytes = pieces.map((piece) => Buffer.from(piece, "latin1"));
      for await (const piece of maskOf(TOKEN).bytes(bytes)) text += piece.toString("latin1");
      expect(text).toBe("\xff\0sk-[redacted]\x80sk-l");
    }),
    { seed: 1 },
  );
});

test("honest chunks that end as a secret begins are passed on as they came", () => {
  const updates = ["a sk-live", "-8", "2 sk-l"].map((text) => chunk({ text }));
  expect(through(maskOf(TOKEN), updates, ["a"])).toEqual(updates);
});

test("an artifact that waits keeps its place and its parts", () => {
  const updates = [chunk([{ text: "a" }, { text: "sk-l" }], false), chunk({ data: 1 }, false, "b")];
  expect(folded(through(maskOf(TOKEN), updates))).toEqual(folded(updates));
});

/** A weak secret, one that begins another, two that overlap, and one that begins as the mark ends. */
const AWKWARD = ["test", "token-100", "token-1000", "1000-more-1", "d]-secret"];
const WORDS = [...AWKWARD, "Bearer test", "Bearer ", "ing", " ", "0", "-more-1", "-secret", "tok"];
const awkwardTexts = fc
  .array(fc.constantFrom(...WORDS), { minLength: 1 })
  .chain((words) => cuts(words.join("")));

function awkwardMask() {
  const sent = new Sent("https://agent.test");
  for (const secret of AWKWARD) sent.note(secret);
  return new Mask(() => sent.secrets);
}

test("a download is masked as its whole is, however it is cut", async () => {
  const mask = awkwardMask();
  await fc.assert(
    fc.asyncProperty(awkwardTexts, async (pieces) => {
      const masked = await textOf(mask.bytes(pieces.map((piece) => Buffer.from(piece))));
      expect(masked).toBe(mask.text(pieces.join("")));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("chunks are masked as their whole is, but for up to three characters that did not wait", () => {
  const mask = awkwardMask();
  fc.assert(
    fc.property(awkwardTexts, fc.boolean(), (pieces, isClosed) => {
      const updates = pieces.map((text, index) => chunk({ text }, index > 0));
      updates.at(-1).lastChunk = isClosed;
      const [{ parts }] = folded(through(mask, updates));
      const whole = mask.text(pieces.join("")).split("[redacted]");
      const pattern = whole
        .map((piece) => piece.replaceAll("]", "\\]"))
        .join("[^[]{0,3}\\[redacted\\]");
      expect(parts.map(({ text }) => text).join("")).toMatch(new RegExp(`^${pattern}$`));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  [["Bearer test", "ing"], "Bearer testing"],
  [["Bearer test", " it"], "Bearer [redacted] it"],
  [["Bearer te", "st"], "Bearer [redacted]"],
  [["token-100", "0"], "[redacted]"],
])("the chunks %j say %j", (pieces, stored) => {
  const updates = through(
    awkwardMask(),
    pieces.map((text) => chunk({ text })),
    ["a"],
  );
  expect(updates.map(({ artifact }) => artifact.parts[0].text).join("")).toBe(stored);
});
