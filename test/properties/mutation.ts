/** Ways to spoil a request, as values that fast-check can shrink and print. */

import fc from "fast-check";

/** `PROPERTY_SCALE=50 PROPERTY_SEED=2` tries many more cases, and other ones. */
export function runs(count) {
  const { PROPERTY_SCALE = 1, PROPERTY_SEED = 1 } = process.env;
  return { seed: Number(PROPERTY_SEED), numRuns: count * Number(PROPERTY_SCALE) };
}

const place = fc.noBias(fc.nat(9999));
const pick = (...choices) => fc.noBias(fc.constantFrom(...choices));

/** As JSON text, since some cannot be written any other way. */
const ODD_VALUES = {
  ...Object.fromEntries(
    [
      ...["null", "true", "0", "-1", "1.5", "2147483648", "9007199254740991", "1e999"],
      ...['""', '" "', '"\\u0000"', '"a\\ud800"', '"\\r\\n"', '"語🚚"', '"%zz"', '"../:"'],
      ...['"__proto__"', '"constructor"', '"0000-01-01"', '"9999-12-31T23:59:59-23:59"'],
      ...["[]", "[null]", '[["a"]]', '["\\u0000"]', "{}", '{"toString":null,"valueOf":1}'],
      ...['{"__proto__":{"polluted":1}}', '{"\\u0000":"\\udc00"}', '{"length":1e9}'],
    ].map((json) => [json, json]),
  ),
  longestId: JSON.stringify("語".repeat(512)),
  long: JSON.stringify("A".repeat(100_000)),
  wide: JSON.stringify(Array(5000).fill({})),
  deep: "[".repeat(5000) + "]".repeat(5000),
};

const KEYS = ["__proto__", "toString", "tenant", "kind", "name", "config", "data", "status"];

export const fieldChange = fc.record({
  place,
  action: pick("replace", "replace", "replace", "drop", "add"),
  key: pick(...KEYS),
  value: pick(...Object.keys(ODD_VALUES)),
});

/** The JSON of `value`, with the changes made. */
export function mutatedJson(value, changes) {
  const root = { value: JSON.parse(JSON.stringify(value)) };
  for (const { place, action, key, value } of changes) {
    const slots = slotsOf(root);
    const [holder, name] = slots[place % slots.length];
    if (action === "drop" && holder !== root) delete holder[name];
    else {
      const field = { value: `<${Object.keys(ODD_VALUES).indexOf(value)}>`, enumerable: true };
      const target = action === "add" && holder !== root ? key : name;
      Object.defineProperty(holder, target, { ...field, configurable: true });
    }
  }
  const values = Object.values(ODD_VALUES);
  return JSON.stringify(root.value).replace(/"<(\d+)>"/g, (_, index) => values[index]);
}

function slotsOf(holder) {
  return Object.entries(holder).flatMap(([name, value]) => [
    [holder, name],
    ...(typeof value === "object" && value ? slotsOf(value) : []),
  ]);
}

export const byteChange = fc.record({
  place,
  action: pick("cut", "replace", "remove", "repeat"),
  byte: fc.nat(255),
});

export function mutatedBytes(bytes, change) {
  if (!change) return bytes;
  const at = change.place % (bytes.length || 1);
  const rest = {
    cut: [],
    replace: [Buffer.of(change.byte), bytes.subarray(at + 1)],
    remove: [bytes.subarray(at + 1)],
    repeat: [bytes],
  };
  return Buffer.concat([bytes.subarray(0, at), ...rest[change.action]]);
}

export const oddHeaders = fc.dictionary(
  pick(
    ...["a2a-version", "a2a-extensions", "x-a2a-extensions", "last-event-id", "authorization"],
    ...["traceparent", "tracestate", "accept", "content-type", "content-encoding", "origin"],
  ),
  pick(
    ...["", "0", "1", "-1", "0.3", "1.0", "9".repeat(400), ",,;=", "__proto__", "gzip"],
    ...["urn:longhaul:replay", `00-${"1".repeat(32)}-${"1".repeat(16)}-01`, "x".repeat(3000)],
  ),
  { maxKeys: 3 },
);
