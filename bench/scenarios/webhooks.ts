import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Pool } from "undici";
import type { Bench } from "../harness/bench.ts";
import { longhaul, type Store } from "../harness/contenders.ts";
import { percentile } from "../harness/measure.ts";
import { figure, table } from "../harness/report.ts";
import { call, partsOf, type Result, sending } from "../harness/rpc.ts";
import { type Order, shortResult } from "../servers/work.ts";

const CLIENTS: number = 64;
const PATIENCE_MS: number = 60_000;

export default async function webhooks(bench: Bench): Promise<string> {
  const rows: string[][] = [];
  for (const store of ["SQLite", "PostgreSQL"] satisfies Store[]) {
    const plain = longhaul(store);
    const args = (url: string): string[] => [...plain.args(url), "--allow-webhook", "127.0.0.1"];
    const { url } = await bench.start({ ...plain, args });

    await round(url, bench.seconds);
    const rates: number[] = [];
    while (rates.length < bench.rounds) rates.push(await round(url, bench.seconds));
    const range = `${figure(Math.min(...rates))}–${figure(Math.max(...rates))}`;
    rows.push([plain.name, figure(percentile(rates, 50)), range]);
  }
  const title = `Signed webhooks of short tasks to one receiver, ${CLIENTS} clients`;
  return table(title, ["Server", "deliveries/s", "Range"], rows);
}

/** Each client starts its next task when the last has been delivered. The tasks' own cost is included. */
async function round(agent: string, seconds: number): Promise<number> {
  const posts = new Map<string, string[]>();
  const receiver = createServer(async (request, response) => {
    const seed = (request.url as string).slice(1);
    const body = await text(request);
    posts.get(seed)?.push(body);
    response.end();
    if (body.includes("TASK_STATE_COMPLETED")) receiver.emit(seed);
  }).listen(0, "127.0.0.1");
  await once(receiver, "listening");
  receiver.setMaxListeners(0);

  const pool = new Pool(agent, { connections: CLIENTS });
  const start = performance.now();

  async function keepSending(): Promise<void> {
    do {
      const order: Order = { kind: "short", seed: randomUUID() };
      const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/${order.seed}`;
      const configuration = { returnImmediately: true, taskPushNotificationConfig: { url } };
      posts.set(order.seed, []);
      await Promise.all([
        once(receiver, order.seed, { signal: AbortSignal.timeout(PATIENCE_MS) }),
        call(pool, "SendMessage", { ...sending(JSON.stringify(order)), configuration }),
      ]);
    } while (performance.now() - start < seconds * 1000);
  }

  try {
    await Promise.all(Array.from({ length: CLIENTS }, keepSending));
    const elapsed = performance.now() - start;
    for (const [seed, bodies] of posts) check(seed, bodies);
    return ([...posts.values()].flat().length * 1000) / elapsed;
  } finally {
    receiver.close().closeAllConnections();
    await pool.destroy();
  }
}

function check(seed: string, bodies: string[]): void {
  const events = bodies.map((body) => JSON.parse(body) as Result);
  const generations = events.map((event) => Object.values(event)[0].metadata.generation);
  assert.deepEqual(
    generations,
    generations.map((_, index) => index + 1),
  );
  assert.deepEqual(events.flatMap(partsOf), [{ text: shortResult(seed) }]);
}
