import { rmSync } from "node:fs";
import { audit } from "./audit.ts";
import { check } from "./checker.ts";
import { DEPLOYMENTS } from "./deployment.ts";
import { kindsFor } from "./faults.ts";
import { Load } from "./load.ts";
import { strike } from "./strike.ts";
import { startWebhooks } from "./webhooks.ts";

/**
 * Keeps one deployment under load through so many faults, and then checks the promises. A seed
 * fixes the jobs and the faults, but not how they meet in time.
 */
export async function runChaos({
  store,
  seed,
  faults,
  /** Jobs a second, beside those that each fault brings. */
  rate,
  /** The mean pause between faults. */
  restMs = 500,
  kinds = kindsFor(store),
  /** How long tasks have to end, once the faults are over. */
  patienceMs = 120_000,
  /** Is given the running deployment before the load begins. */
  prepare = async (_deployment) => {},
  onStruck = () => {},
  signal = new AbortController().signal,
}) {
  const deployment = new DEPLOYMENTS[store]();
  const webhooks = await startWebhooks(seed);
  const over = new AbortController();
  const struck = [];
  let load;

  try {
    await deployment.start();
    await prepare(deployment);

    load = new Load({ seed, rate, urls: deployment.urls, webhooks });
    load.flow(over.signal);
    await strike(deployment, load, {
      ...{ seed, count: faults, kinds, restMs, signal },
      onStruck: (fault) => onStruck(struck.push(fault)),
    });
    over.abort();
    signal.throwIfAborted();
    await load.ended(patienceMs);

    const evidence = await audit(deployment, load.jobs, patienceMs);
    const { folder } = deployment;
    const discard = () => rmSync(folder, { recursive: true });
    return { store, evidence, struck, violations: check(evidence), folder, discard };
  } finally {
    over.abort();
    // Or its callers would try for ever to reach the nodes.
    await load?.ended(0);
    await deployment.stop();
    webhooks.stop();
  }
}
