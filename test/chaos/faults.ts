import { setTimeout as sleep } from "node:timers/promises";
import { CAN_FIND_KEEPER, keeperOf } from "../faults/keeper.ts";
import { CAN_FILL_DISK } from "../support/full-disk.ts";
import { LEASE_MS } from "./node.ts";

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

/** Most outlast the lease, so a node wakes to find its tasks taken. */
const spell = (random) => random.between(LEASE_MS / 2, 2.5 * LEASE_MS);

/**
 * Each does its harm and then undoes it, and may give a note for the summary. It strikes one
 * node, unless it is `onStore`. `only` names the one store that it applies to, and `isPossible`
 * is false on a system that cannot cause it.
 */
export const FAULTS = {
  "kill -9": {
    async cause({ node, random }) {
      await node.stop();
      await sleep(random.between(0, LEASE_MS / 2));
      await node.start();
    },
  },

  /** A slow disk makes the node start its writer thread, and it dies as that takes a batch. */
  "kill -9 in a write": {
    only: "sqlite",
    async cause({ deployment, node, random, press }) {
      node.order("killInWrite", random.between(0, 20) / 10);
      for (let tries = 0; node.isAlive && tries < 100; tries++) {
        if (tries % 3 === 0) press(1);
        await Promise.all([deployment.holdWrites(40), sleep(60)]);
      }
      const note = node.isAlive ? undefined : "killed the writer thread in mid-batch";
      await node.stop();
      await node.start();
      return note;
    },
  },

  /** The node opens its file anew, under whatever it is writing. */
  "keeper killed": {
    only: "sqlite",
    isPossible: CAN_FIND_KEEPER,
    async cause({ node }) {
      const keeper = keeperOf(node.pid);
      process.kill(keeper, "SIGKILL");
      for (let tries = 0; [keeper, undefined].includes(keeperOf(node.pid)); tries++) {
        if (tries > 1000) throw new Error(`A keeper is not replaced: see ${node.log}`);
        await sleep(20);
      }
    },
  },

  SIGSTOP: {
    async cause({ node, random }) {
      node.signal("SIGSTOP");
      await sleep(spell(random));
      node.signal("SIGCONT");
    },
  },

  /** Unlike SIGSTOP, it lets the node's other threads go on. */
  "blocked event loop": {
    async cause({ node, random }) {
      const ms = spell(random);
      node.order("block", ms);
      await sleep(ms);
    },
  },

  /** It is never put right, so the nodes come to disagree with each other and their database. */
  "clock jump": {
    async cause({ deployment, node, random }) {
      node.order("setClock", nextOffset(node.clockOffset, deployment.postgres, random));
      await sleep(LEASE_MS / 2);
    },
  },

  /** One node at a time, so that releases and revisions run side by side. */
  upgrade: {
    pick: (nodes) => nodes.toSorted((a, b) => a.release - b.release)[0],
    async cause({ deployment: { nodes }, node }) {
      await node.stop("SIGTERM");
      node.release = Math.max(...nodes.map(({ release }) => release)) + 1;
      await node.start();
    },
  },

  "database restart": {
    only: "postgres",
    onStore: true,
    async cause({ deployment: { postgres }, random }) {
      await postgres.halt(random.pick(["fast", "immediate"]));
      await sleep(random.between(0, 1.5 * LEASE_MS));
      await postgres.start();
    },
  },

  "full disk": {
    onStore: true,
    isPossible: CAN_FILL_DISK,
    cause: ({ deployment, random }) => deployment.fillDisk(spell(random)),
  },

  "slow store": {
    onStore: true,
    async cause({ deployment, random }) {
      for (let left = spell(random), ms; left > 0; left -= ms) {
        ms = random.between(LEASE_MS / 10, 1.5 * LEASE_MS);
        await deployment.holdWrites(ms);
        await sleep(20);
      }
    },
  },
};

export const kindsFor = (store) =>
  Object.keys(FAULTS)
    .filter((kind) => (FAULTS[kind].only ?? store) === store)
    .filter((kind) => FAULTS[kind].isPossible ?? true);

/** SQLite's clock is the node's. What is due then waits as long as that goes back, so it goes little. */
function nextOffset(offset, hasSharedStore, random) {
  if (hasSharedStore) return random.between(-2 * DAY, 2 * DAY);
  return offset + (random.chance(0.5) ? random.between(0, 5 * MINUTE) : -random.between(0, 3000));
}
