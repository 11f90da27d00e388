import { expect, test } from "vitest";
import { parseJson } from "../../src/protocol/json.ts";
import { BINDINGS } from "../auth/bindings.ts";
import { range, state } from "../server/scene.ts";
import { startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";

const keyed = (count, prefix = "k") =>
  Object.fromEntries(range(1, count).map((n) => [`${prefix}${n}`, 0]));

test.each([
  ["rows once", Array(50).fill({ id: 1, tags: { a: 1 }, name: '":{' }), 4],
  ["rows with a field left out", [{ a: 1, b: 1, c: 1 }, { a: 1, c: 1 }, { a: 1 }], 4],
  [
    "keys in another order again",
    [
      { a: 1, b: 1 },
      { b: 1, a: 1 },
    ],
    4,
  ],
  ["each key of a map, and its rows once", { x: { id: 1 }, y: { id: 2 } }, 3],
  ["those past an object's first 1,000 each time", Array(3).fill(keyed(1010)), 1030],
  [
    "objects past the first 1,000 kinds each time",
    [...range(1, 1000), 0, 0].map((n) => keyed(1, n)),
    1002,
  ],
])("the limit on keys counts %s", (_, value, count) => {
  const parse = (limit) => parseJson(JSON.stringify(value, null, 1), 100, Infinity, limit);
  expect(parse(count)).toEqual(value);
  expect(() => parse(count - 1)).toThrow("limits.jsonKeys");
});

test("a table of 100,000 rows is taken, as a list or by id, and 500,000 keys are not", async () => {
  const { wire } = await startServer(() => {});
  const send = (data) => wire.send([{ data }], {}, { historyLength: 0 });
  const rows = range(1, 100_000).map((id) => ({ id, name: "Ann", isActive: true }));

  expect(state(await send(rows))).toBe("COMPLETED");
  expect(state(await send(keyed(100_000)))).toBe("COMPLETED");
  const wide = range(1, 5000).map((n) => `{"${n}":0${',"a":0'.repeat(99)}}`);
  const response = await wire.http("POST", "/message:send", `[${wide}]`);
  expect(await response.text()).toContain("120000 keys (limits.jsonKeys)");
});

test("a request may hold 1,000,000 values, and no more", async () => {
  const { wire } = await startServer(() => {});
  const request = { message: userMessage([{ data: "DATA" }]), configuration: { historyLength: 0 } };
  const send = async (values) => {
    // The rest of the request is nine.
    const body = JSON.stringify(request).replace('"DATA"', `[0${",0".repeat(values - 10)}]`);
    return (await wire.http("POST", "/message:send", body)).text();
  };

  for (const values of [1_000_001, 5_000_000])
    expect(await send(values)).toContain("1000000 values (limits.jsonValues)");
  expect(await send(1_000_000)).toContain("TASK_STATE_COMPLETED");
});

test.each(Object.entries(BINDINGS))(
  "%s bounds the keys of data and of metadata",
  async (_, binding) => {
    const { server, wire } = await startServer(() => {}, {
      grpcPort: 0,
      limits: { jsonKeys: 100 },
    });
    const call = binding(server);
    const places = [
      (keys) => ({ message: userMessage([{ data: { list: [keys, keys] } }]) }),
      (keys) => ({ message: userMessage([{ text: "go", metadata: keys }]) }),
      (metadata) => ({ message: userMessage("go", { metadata }) }),
      (metadata) => ({ message: userMessage("go"), metadata }),
    ];

    for (const place of places) {
      const send = (keys) => call({}, "SendMessage", place(keys));
      for (const count of [101, 2000])
        expect((await send(keyed(count))).text).toContain("100 keys (limits.jsonKeys)");
      expect((await send(keyed(1, "x".repeat(16_000)))).text).toContain("16000 characters");
      expect((await send({ ...keyed(80), ["x".repeat(16_000)]: 0 })).refusal).toBeUndefined();
    }
    expect((await wire.list()).totalSize).toBe(places.length);
  },
);

test("H1, H3: a large send is a repeat in any order of its keys, and new if any value differs", async () => {
  const { wire } = await startServer(() => {});
  const { messageId } = userMessage("go");
  const send = async (data) => (await wire.send([{ data }], { messageId })).id;
  const data = { text: `${"x".repeat(50_000)}\ud800`, ...keyed(5000) };

  const first = await send(data);
  expect(await send(Object.fromEntries(Object.entries(data).reverse()))).toBe(first);
  for (const change of [{ k1: 1 }, { k999: "0" }, { text: `${"x".repeat(50_000)}\ud801` }])
    expect(await send({ ...data, ...change })).not.toBe(first);
});

test("the parts of a 0.3 send are counted before any is read", async () => {
  const { wire } = await startServer(() => {}, { limits: { messageParts: 2 } });
  const legacy = wire.with({ "a2a-version": "0.3" });
  const send = async (count) => {
    const message = userMessage(Array(count).fill({ kind: "odd" }));
    return (await legacy.call("message/send", { message })).text();
  };
  expect(await send(2)).toContain("parts[0].kind");
  expect(await send(3)).toContain("limit of 2 parts");
});
