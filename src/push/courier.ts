import { isTerminal } from "../protocol/states.ts";
import type { Delivery, Progress } from "../store/deliveries.ts";
import { discardsPartialArtifacts, type LoggedEvent } from "../tasks/events.ts";
import { readSnapshot } from "../tasks/reading.ts";
import type { Runtime } from "../tasks/runtime.ts";
import { progressAfter, type Result } from "./attempts.ts";
import { Ledger } from "./ledger.ts";
import type { WebhookSettings } from "./options.ts";
import { readPosts } from "./posts.ts";
import type { Sender } from "./sender.ts";
import { snapshotPost } from "./snapshots.ts";
import { unsealTarget } from "./target.ts";

/** After this long, a webhook that is still owed events goes to the back of its lane. */
const TURN_MS: number = 1000;

/**
 * Delivers claimed webhooks. Each post is recorded before the next is made, so a crash repeats at
 * most one, and a webhook that is deleted or replaced is seen to be by the next.
 */
export class Courier {
  readonly #runtime: Runtime;
  readonly #settings: WebhookSettings;
  readonly #sender: Sender;
  readonly #ledger: Ledger;
  readonly #upSince: number;

  constructor(runtime: Runtime, settings: WebhookSettings, sender: Sender, leaseMs: number) {
    this.#runtime = runtime;
    this.#settings = settings;
    this.#sender = sender;
    this.#ledger = new Ledger(runtime.core.store, leaseMs);
    this.#upSince = runtime.core.clock.now();
  }

  /** Resolves once the claim is over. If it throws, the lease is left to run out. */
  async deliver(claimed: Delivery): Promise<void> {
    const endsAt = this.#runtime.core.clock.now() + TURN_MS;
    let row = await this.#prove(claimed);
    while (row?.holder) row = await this.#toHorizon(row, endsAt);
  }

  /** Ends the claim with no try made, for the webhook to be due again after `delay`. */
  async putBack(claimed: Delivery, delay: number): Promise<void> {
    await this.#ledger.record({ ...claimed, next: delay });
  }

  /** Stops early if the claim ends, or if what may be sent changes. */
  async #toHorizon(start: Delivery, endsAt: number): Promise<Delivery | undefined> {
    const { core } = this.#runtime;
    const kept = withholds(start) ? await this.#keptArtifacts(start.taskId) : undefined;

    let row: Delivery | undefined = start;
    for await (const post of readPosts(core, start, kept)) {
      row = await this.#post(row, post, endsAt, kept);
      if (!row?.holder || withholds(row) !== withholds(start)) return row;
      if (row.version !== start.version) return this.#prove(row);
    }
    // With nothing in the log, the task is being removed.
    return row === start ? undefined : row;
  }

  async #post(
    row: Delivery,
    event: LoggedEvent,
    endsAt: number,
    kept: ReadonlySet<string> | undefined,
  ): Promise<Delivery | undefined> {
    const { core, retention } = this.#runtime;
    const target = unsealTarget(core.vault, row);
    const post = target.isLegacy ? await snapshotPost(core, event, kept) : event;
    const onward = (): Progress["next"] => (core.clock.now() < endsAt ? "keep" : 0);
    if (!post) return this.#ledger.record({ ...row, delivered: event.generation, next: onward() });

    const result = await this.#sender.post(row, target, post);
    const progress = progressAfter(row, result, this.#settings.retry, this.#upSince);
    if (progress.next === "keep") progress.next = onward();

    const recorded = await this.#record(row, result, progress);
    if (!result.error && post.state && isTerminal(post.state)) retention.received(row.taskId);
    return recorded;
  }

  /** Makes the ownership challenge, if one is wanted and this URL has yet to answer it. */
  async #prove(row: Delivery): Promise<Delivery | undefined> {
    if (!this.#settings.challenge) return row;
    const { vault } = this.#runtime.core;
    const target = unsealTarget(vault, row);
    const proven = vault.digest("proven webhook", target.url);
    if (row.proven === proven) return row;

    const result = await this.#sender.challenge(row, target);
    const progress = progressAfter(row, result, this.#settings.retry, this.#upSince);
    const recorded = await this.#record(
      row,
      result,
      result.error ? progress : { ...progress, proven },
    );
    return recorded?.holder ? this.#prove(recorded) : undefined;
  }

  async #record(row: Delivery, result: Result, progress: Progress): Promise<Delivery | undefined> {
    // A try that a shutdown cut short says nothing about the receiver.
    if (this.#runtime.isStopping) {
      return this.#ledger.record({ ...(result.error ? row : progress), next: 0 });
    }

    const recorded = await this.#ledger.record(progress);
    if (recorded && result.error) this.#report(recorded, result);
    return recorded;
  }

  /** One line when a webhook begins to fail and one when it is given up; the rest are for debugging. */
  #report(row: Delivery, { generation, error }: Result): void {
    const { log } = this.#runtime.core;
    const { taskId, agent, id: webhook, origin, failures } = row;
    const fields = { taskId, agent, webhook, origin, generation, failures, error };
    if (row.gaveUpAt !== null) log.error(fields, "webhook given up");
    else log[failures === 1 ? "warn" : "debug"](fields, "webhook failed");
  }

  async #keptArtifacts(taskId: string): Promise<Set<string>> {
    const { core } = this.#runtime;
    const task = await core.store.tasks.get(taskId);
    const artifacts = task && (await readSnapshot(core, task)).task.artifacts;
    return new Set(artifacts?.map(({ artifactId }) => artifactId));
  }
}

/** Its task has ended, and the artifacts that it never sealed are no longer anyone's to see. */
function withholds({ taskId: id, agent, state, partialArtifacts }: Delivery): boolean {
  const task = { id, agent, contextId: "", partialArtifacts };
  return isTerminal(state) && discardsPartialArtifacts(task, state);
}
