import { setTimeout as sleep } from "node:timers/promises";
import { LEASE_MS } from "./deployment.ts";
import { randomOf } from "./random.ts";

/** Each does its harm and then undoes it. One that strikes a node is given a node of its own. */
export const FAULTS = {
  async "kill -9"({ node, random }) {
    await node.kill();
    await sleep(random.between(0, LEASE_MS));
    await node.start();
  },

  /** Most outlast the lease, so the node wakes to find its tasks taken. */
  async SIGSTOP({ node, random }) {
    node.signal("SIGSTOP");
    await sleep(random.between(LEASE_MS / 2, 3 * LEASE_MS));
    node.signal("SIGCONT");
  },

  async "database restart"({ postgres, random }) {
    await postgres.halt(random.pick(["fast", "immediate"]));
    await sleep(random.between(0, 1.5 * LEASE_MS));
    await postgres.start();
  },
};

/** Strikes `count` times, now and then with two kinds at once. Calls `onStruck` with each kind. */
export async function strike({ nodes, postgres }, { seed, count, kinds, signal, onStruck }) {
  for (let struck = 0; struck < count && !signal.aborted; ) {
    const random = randomOf(seed, "round", struck);
    const round = new Set([random.pick(kinds)]);
    if (struck + 1 < count && random.chance(0.3)) round.add(random.pick(kinds));
    const first = random.between(0, nodes.length - 1);

    await sleep(random.between(LEASE_MS / 2, 2 * LEASE_MS));
    await Promise.all(
      [...round].map(async (kind, index) => {
        const node = nodes[(first + index) % nodes.length];
        await FAULTS[kind]({ node, postgres, random: randomOf(seed, "fault", struck++) });
        onStruck(kind);
      }),
    );
  }
}
