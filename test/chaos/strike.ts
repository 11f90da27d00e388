import { setTimeout as sleep } from "node:timers/promises";
import { FAULTS } from "./faults.ts";
import { randomOf } from "./random.ts";

/** Jobs that are sent to a node just before it is struck. */
const BURST = 3;
const AIM_MS = 5000;

/**
 * Causes `count` faults, now and then two at once, and calls `onStruck` after each. The kinds are
 * dealt like cards, so that even a short run has them all.
 */
export async function strike(deployment, load, plan) {
  const { seed, count, kinds, restMs, signal, onStruck } = plan;
  const { nodes } = deployment;
  const deck = [];
  for (let deal = 0; deck.length < count; deal++)
    deck.push(...randomOf(seed, "deal", deal).shuffled(kinds));
  deck.length = count;

  async function cause(kind, node, random) {
    const press = (jobs) => load.send(jobs, nodes.indexOf(node));
    const running = await aim(FAULTS[kind].onStore ? nodes : [node], press);
    // Said now, or the fault would fail for want of a process and hide the reason.
    if (node.deaths.length > 0) throw new Error(node.deaths.join("; "));
    const inFlight = load.inFlight;
    const note = await FAULTS[kind].cause({ deployment, node, random, press });
    onStruck({ kind, running, inFlight, note });
  }

  while (deck.length > 0 && !signal.aborted) {
    const random = randomOf(seed, "round", deck.length);
    const round = deck.splice(0, random.chance(0.4) && canOverlap(deck, nodes) ? 2 : 1);
    await load.caughtUp();
    await sleep(random.between(restMs / 2, 1.5 * restMs));

    const spared = random.shuffled(nodes);
    // An upgrade has the first choice, or the oldest release could be passed over for good.
    round.sort((a, b) => Boolean(FAULTS[b].pick) - Boolean(FAULTS[a].pick));
    await Promise.all(
      round.map((kind) => {
        const node = FAULTS[kind].pick?.(spared) ?? spared[0];
        if (spared.length > 1) spared.splice(spared.indexOf(node), 1);
        return cause(kind, node, randomOf(seed, kind, deck.length));
      }),
    );
  }
}

/** Two faults need two things to strike. A clock can jump whatever else is happening. */
function canOverlap([first, second], nodes) {
  if (!second || first === second) return false;
  if (nodes.length === 1) return [first, second].includes("clock jump");
  return !(FAULTS[first].onStore && FAULTS[second].onStore);
}

/** Waits for a step to be running on one of the nodes, and says how many tasks have one. */
async function aim(nodes, press) {
  const running = () => new Set(nodes.flatMap(({ steps }) => [...steps.values()])).size;
  for (let waited = 0; waited < AIM_MS; waited += 20) {
    if (waited % 1000 === 0) press(BURST);
    await sleep(20);
    if (waited >= 60 && running() > 0) break;
  }
  return running();
}
