/** The load generator: the same for every server. */

import { randomUUID } from "node:crypto";
import { Client } from "undici";
import type { Job } from "./jobs.ts";
import { post } from "./rpc.ts";

export interface Load {
  url: string;
  job: Job;
  /** Each has one connection, and sends its next request when the last has been answered. */
  clients: number;
}

export interface Round {
  unitsPerSecond: number;
  /** Milliseconds from each request to the end of its reply. */
  latencies: number[];
  /** The share of one core that the generator used. Near 1, it is what was measured. */
  generatorCpu: number;
}

/** Every client sends at least once, and the round lasts until the last reply has ended. */
export async function runRound({ url, job, clients }: Load, seconds: number): Promise<Round> {
  const connections = Array.from({ length: clients }, () => new Client(url));
  const replies: { seed: string; pieces: Buffer[]; latency: number }[] = [];
  const cpuBefore = process.cpuUsage();
  const start = performance.now();

  async function keepSending(connection: Client): Promise<void> {
    do {
      const seed = randomUUID();
      const pieces: Buffer[] = [];
      const sent = performance.now();
      await post(connection, job.body(seed), (bytes) => pieces.push(bytes));
      replies.push({ seed, pieces, latency: performance.now() - sent });
    } while (performance.now() - start < seconds * 1000);
  }

  try {
    await Promise.all(connections.map(keepSending));
    const elapsed = performance.now() - start;
    const { user, system } = process.cpuUsage(cpuBefore);

    // After the clock has stopped, so that parsing takes no processor time from the server.
    for (const { seed, pieces } of replies) job.check(seed, Buffer.concat(pieces).toString());

    return {
      unitsPerSecond: (replies.length * job.units * 1000) / elapsed,
      latencies: replies.map(({ latency }) => latency),
      generatorCpu: (user + system) / 1000 / elapsed,
    };
  } finally {
    await Promise.all(connections.map((connection) => connection.destroy()));
  }
}
