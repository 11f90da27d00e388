import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { audienceOf } from "../protocol/webhooks.ts";
import type { Delivery, Lane } from "../store/deliveries.ts";
import type { Runtime } from "../tasks/runtime.ts";
import type { Job } from "../tasks/scheduler.ts";
import { Courier } from "./courier.ts";
import type { WebhookSettings } from "./options.ts";
import { Places, STALL_MS } from "./places.ts";
import type { Sender } from "./sender.ts";
import { unsealTarget } from "./target.ts";

/** A node is told of its own commits; this finds what another node left due. */
const POLL_MS: number = 1000;
/** The pause before looking again at a lane whose due rows were locked. */
const CONTENDED_MS: number = 20;
/** Paces the search through a stalled URL's backlog for its neighbours' webhooks. */
const PUT_BACK_MS: number = 100;
const MAX_LANES_IN_CLAIM: number = 100;

/** Claims due webhooks as far as this node has room, and keeps their leases while they are delivered. */
export class Outbox {
  readonly #runtime: Runtime;
  readonly #settings: WebhookSettings;
  readonly #sender: Sender;
  readonly #courier: Courier;
  readonly #places: Places;
  readonly #leaseMs: number;
  readonly #held: Map<Delivery, Promise<void>> = new Map();
  #job: Job | undefined;
  #claiming: Promise<unknown> | undefined;

  constructor(runtime: Runtime, settings: WebhookSettings, sender: Sender, leaseMs: number) {
    this.#runtime = runtime;
    this.#settings = settings;
    this.#sender = sender;
    this.#courier = new Courier(runtime, settings, sender, leaseMs);
    this.#places = new Places(settings.perHost);
    this.#leaseMs = leaseMs;
  }

  /** Only the webhooks of `agents` are delivered: another node may have other rules for its own. */
  start(agents: readonly string[]): void {
    const { scheduler, committer, store } = this.#runtime.core;
    this.#job = scheduler.every("deliver webhooks", POLL_MS, () => {
      const claiming = this.#claim(agents);
      this.#claiming = claiming.catch(() => {});
      return claiming;
    });
    committer.onWebhooksDue = () => this.wake();

    scheduler.every("renew webhook leases", this.#leaseMs / 3, async () => {
      if (this.#held.size > 0) await store.deliveries.renew([...this.#held.keys()], this.#leaseMs);
    });
  }

  wake(): void {
    this.#job?.wake();
  }

  /** Cuts short the posts that are under way, and hands their leases back. The runtime is stopping. */
  async stop(): Promise<void> {
    this.#sender.close();
    await this.#claiming;
    await Promise.all(this.#held.values());
  }

  async #claim(agents: readonly string[]): Promise<number | undefined> {
    if (this.#runtime.isStopping) return undefined;
    const { deliveries } = this.#runtime.core.store;
    const lanes = await deliveries.lanes(agents);
    const shares = this.#share(lanes.filter(({ wait }) => wait <= 0));
    if (shares.length === 0) return lanes.find(({ wait }) => wait > 0)?.wait;

    const claimed = await deliveries.claim(shares, randomUUID(), this.#leaseMs);
    for (const row of claimed) this.#held.set(row, this.#deliver(row));
    return claimed.length > 0 ? 0 : CONTENDED_MS;
  }

  /** Deals out this node's room, first to the lanes that have waited longest. */
  #share(due: readonly Lane[]): (Lane & { limit: number })[] {
    const { perHost, concurrency } = this.#settings;
    const taken = new Map<string, number>();
    for (const { origin } of this.#held.keys()) taken.set(origin, (taken.get(origin) ?? 0) + 1);

    const now = this.#runtime.core.clock.now();
    const shares = [];
    let room = concurrency - this.#held.size;
    for (const { agent, origin } of due) {
      const busy = taken.get(origin) ?? 0;
      const limit = Math.min(perHost - busy, this.#places.worthClaiming(origin, now), room);
      if (limit <= 0) continue;

      taken.set(origin, busy + limit);
      room -= limit;
      if (shares.push({ agent, origin, limit }) === MAX_LANES_IN_CLAIM) break;
    }
    return shares;
  }

  async #deliver(row: Delivery): Promise<void> {
    try {
      await this.#deliverOrPutBack(row);
    } catch (error) {
      const fields = { err: error, taskId: row.taskId, webhook: row.id };
      this.#runtime.core.log.warn(fields, "webhook delivery was interrupted, and will resume");
    }
    this.#held.delete(row);
    this.wake();
  }

  async #deliverOrPutBack(row: Delivery): Promise<void> {
    const { vault, clock } = this.#runtime.core;
    const free = this.#places.take(row, audienceOf(unsealTarget(vault, row).url), clock.now());
    if (free) return this.#courier.deliver(row).finally(free);

    await this.#courier.putBack(row, STALL_MS);
    await sleep(PUT_BACK_MS);
  }
}
