/** The load generator: the same for every server. */

import { randomUUID } from "node:crypto";
import { jsonRpc } from "../interfaces/http.ts";
import type { Dial, Line, Reply } from "../interfaces/line.ts";
import type { Job } from "./jobs.ts";
import { probe, type Server } from "./server.ts";

export interface Load {
  server: Server;
  job: Job;
  /** Each has one line, and sends its next request when the last has been answered. Default 1. */
  clients?: number;
  /** Default JSON-RPC. */
  dial?: Dial;
  /** The most requests in a round, for a job that uses something up or makes it grow. */
  most?: number;
  /** Watching the server's event loop gives it a timer to serve, so no comparison does. */
  isWatched?: boolean;
}

export interface Round {
  unitsPerSecond: number;
  /** Milliseconds from each request to the end of its reply. */
  latencies: number[];
  /** The share of one core that the generator used. Near 1, it is what was measured. */
  generatorCpu: number;
  /** The longest of the server's event loop, in milliseconds. NaN unless it was watched. */
  stall: number;
}

/** Every client sends at least once, and the round lasts until the last reply has ended. */
export async function runRound(load: Load, seconds: number): Promise<Round> {
  const { server, job, clients = 1, dial = jsonRpc, most = Infinity, isWatched } = load;
  const lines = await Promise.all(Array.from({ length: clients }, () => dial(server)));
  const replies: { seed: string; reply: Reply; latency: number }[] = [];
  if (isWatched) await probe(server, "watchLoop");
  const cpuBefore = process.cpuUsage();
  const start = performance.now();

  async function keepSending(line: Line): Promise<void> {
    do {
      const seed = randomUUID();
      const request = job.request(seed);
      const sent = performance.now();
      const reply = await line.call(request);
      replies.push({ seed, reply, latency: performance.now() - sent });
    } while (performance.now() - start < seconds * 1000 && replies.length < most);
  }

  try {
    await Promise.all(lines.map(keepSending));
    const elapsed = performance.now() - start;
    const { user, system } = process.cpuUsage(cpuBefore);
    const stall = isWatched ? await probe(server, "longestStall") : Number.NaN;

    let units = 0;
    for (const { seed, reply } of replies) {
      const results = reply();
      job.check(seed, results);
      units += job.units?.(results) ?? 1;
    }

    return {
      unitsPerSecond: (units * 1000) / elapsed,
      latencies: replies.map(({ latency }) => latency),
      generatorCpu: (user + system) / 1000 / elapsed,
      stall,
    };
  } finally {
    for (const line of lines) line.close();
  }
}
