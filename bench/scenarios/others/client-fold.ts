import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import type { Bench } from "../../harness/bench.ts";
import { program } from "../../harness/contenders.ts";
import { percentile, takeTurns } from "../../harness/measure.ts";
import { connect } from "../../interfaces/client.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, ratio, table } from "../../report/table.ts";
import { chunkTexts } from "../../servers/work.ts";

const SIZES: readonly number[] = [10_000, 20_000, 40_000];
const SEED: string = randomUUID();

/** Connects, and gives the work that is timed: a send, and reading all that answers it. */
type Reader = (url: string, order: string) => Promise<() => Promise<string[]>>;

/** Validates each event, folds it into the Task, and hands it to the loop. */
const ours: Reader = async (url, order) => {
  const agent = await connect(url);
  return async () => {
    const handle = await agent.send(order);
    let text = "";
    for await (const update of handle) if (update.type === "artifact") text += update.text;
    return [text, (await handle.result()).text];
  };
};

/** Only hands each event to the loop. */
const official: Reader = async (url, order) => {
  const client = await new ClientFactory().createFromUrl(url);
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: order }] };
  return async () => {
    let text = "";
    for await (const { payload } of client.sendMessageStream(
      SendMessageRequest.fromJSON({ message }),
    )) {
      if (payload?.$case === "artifactUpdate")
        text += payload.value.artifact?.parts[0]?.content?.value;
    }
    return [text];
  };
};

/** The mean time of one stream, in milliseconds. */
async function round(
  reader: Reader,
  url: string,
  chunks: number,
  seconds: number,
): Promise<number> {
  const order = JSON.stringify({ kind: "stream", seed: SEED, chunks });
  const expected = chunkTexts(SEED, chunks).join("");
  let [streams, total] = [0, 0];
  for (; total < seconds * 1000; streams++) {
    const read = await reader(url, order);
    const start = performance.now();
    const texts = await read();
    total += performance.now() - start;
    for (const text of texts) assert.equal(text, expected);
  }
  return total / streams;
}

export async function clientFold(bench: Bench): Promise<Findings> {
  const { url } = await bench.start(program("recorded stream", "memory", "recorded.ts"));
  const entries = SIZES.flatMap((chunks) => [ours, official].map((reader) => ({ chunks, reader })));
  const times = await takeTurns(bench.brief, entries, ({ reader, chunks }, seconds) =>
    round(reader, url, chunks, seconds),
  );

  const medians = times.map((each) => percentile(each, 50));
  const rows = SIZES.map((chunks, index) => {
    const [mine, theirs] = medians.slice(2 * index) as [number, number];
    const half = medians[2 * index - 2];
    return [
      figure(chunks),
      figure(mine),
      half ? ratio(mine / half) : "",
      figure(theirs),
      ratio(theirs / mine),
    ];
  });
  return {
    tables: [
      table(
        "A client reading one recorded stream",
        [
          "Chunks",
          "Longhaul reads and folds, ms",
          "Over the row above",
          "Official client reads, ms",
          "Longhaul's rate is",
        ],
        rows,
      ),
    ],
  };
}
