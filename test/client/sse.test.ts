import { expect, test } from "vitest";
import { SseDecoder } from "../../src/client/http/sse.ts";

/** The input whole, byte by byte, and split in two at every offset. */
function splits(text) {
  const bytes = new TextEncoder().encode(text);
  const inTwo = Array.from(bytes, (_, at) => [bytes.subarray(0, at), bytes.subarray(at)]);
  return [[bytes], Array.from(bytes, (byte) => Uint8Array.of(byte)), ...inTwo];
}

test.each([
  ["K1", "data: {}\n\n", ["{}"]],
  ["K1", "data: {}\r\n\r\n", ["{}"]],
  ["K1", "data: {}\r\r", ["{}"]],
  ["K1", "data: 1\r\rdata: 2\r\n\ndata: 3\n\r", ["1", "2", "3"]],
  ["K2", ": ping\n\nevent: message\nid: 4\ndata:{}\n\n", ["{}"]],
  ["K3", 'data: {"a":\r\ndata: 1}\r\n\r\n', ['{"a":\n1}']],
  ["K5", 'data: {"task":', []],
  ["K5", "data: {}\n", []],
  ["Characters", '\uFEFFdata: "é😀"\n\n', ['"é😀"']],
  ["Characters", "data: é\n\ndata: 語\n\ndata: 😀\n\n", ["é", "語", "😀"]],
  ["Fillers", "event: ping\ndata: 12:00\n\ndata:\n\ndata: [DONE]\n\n", []],
])("%s: %j gives %j however it is split, with no wait for more", (_, text, expected) => {
  for (const pieces of splits(text)) {
    const decoder = new SseDecoder(100);
    expect(pieces.flatMap((bytes) => decoder.push(bytes)).map(({ data }) => data)).toEqual(
      expected,
    );
    expect(decoder.fault).toBeUndefined();
  }
});

test("K4: an event over the limit is a named fault however it is split", () => {
  for (const pieces of splits(`data: 1\n\ndata: ${"x".repeat(30)}\n\ndata: 2\n\n`)) {
    const decoder = new SseDecoder(20);
    const events = pieces.flatMap((bytes) => (decoder.fault ? [] : decoder.push(bytes)));
    expect([events.map(({ data }) => data), decoder.fault.code]).toEqual([
      ["1"],
      "RESPONSE_TOO_LARGE",
    ]);
  }
});
