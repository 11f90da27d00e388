import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { EventParser } from "./stencil.ts";

const chunk = (text, generation, part = {}) => ({
  artifactUpdate: {
    taskId: "t",
    artifact: { artifactId: "a.*(", parts: [{ ...part, text }] },
    metadata: generation === undefined ? undefined : { generation },
  },
});

const SHAPES = {
  numbered: (text, n) => JSON.stringify(chunk(text, n)),
  "in JSON-RPC": (text, n) => JSON.stringify({ jsonrpc: "2.0", id: 1, result: chunk(text, n) }),
  unnumbered: (text) => JSON.stringify(chunk(text)),
  spaced: (text, n) => JSON.stringify(chunk(text, n), null, 1).replace(/\n */g, " "),
};
const DECOYS = {
  "a text before the part's": (text, n) => JSON.stringify(chunk("same", n, { metadata: { text } })),
  "a generation after the event's": (text, n) =>
    JSON.stringify({ ...chunk(text, 1), generation: n }),
  "a text that is the probe": (text) => JSON.stringify({ text, ...chunk("918273645") }),
  "a repeated key": (text, n) => SHAPES.numbered(text, n).replace("}]", ',"text":"wins"}]'),
};

function trained(shape) {
  const parser = new EventParser();
  for (let index = 0; index < 64; index++) parser.parse(shape(`text ${index}`, index));
  return parser;
}

function outcome(parse) {
  try {
    return parse();
  } catch {
    return "refused";
  }
}

test.each(Object.entries(SHAPES))("a chunk that is %s has only its text parsed", (_, shape) => {
  const parser = trained(shape);
  const parse = vi.spyOn(JSON, "parse");
  parser.parse(shape("new\n", 99));
  expect(parse.mock.calls).toEqual([['"new\\n"']]);
  parse.mockRestore();
});

test.each(Object.entries({ ...SHAPES, ...DECOYS }))(
  "%s: whole or damaged, it is read as JSON.parse reads it",
  (_, shape) => {
    const parser = trained(shape);
    const texts = fc.oneof(
      fc.string({ unit: "binary" }),
      fc.string({ unit: fc.constantFrom(...'"\\,:}]u0') }),
    );
    const damage = fc.tuple(
      fc.nat(),
      fc.nat(2),
      fc.constantFrom("", '"', "\\", "0", "-", "\n", '","text":"', "e3"),
    );

    fc.assert(
      fc.property(texts, fc.nat(), damage, (text, generation, [place, length, insert]) => {
        const whole = shape(text, generation);
        const at = place % whole.length;
        for (const json of [whole, whole.slice(0, at) + insert + whole.slice(at + length), whole]) {
          expect(outcome(() => parser.parse(json))).toEqual(outcome(() => JSON.parse(json)));
        }
      }),
      { numRuns: 1000, seed: 1 },
    );
  },
);
