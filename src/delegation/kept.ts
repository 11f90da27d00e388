import { randomUUID } from "node:crypto";
import { secretPlace } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import { type Lease, stopped } from "../tasks/lease.ts";
import { type Patience, patiently } from "../tasks/patience.ts";
import { keyOf, type Spelling } from "./secrets.ts";

/** A function may give new credentials for each poll, and each is looked for in every event. */
const MAX_KEPT: number = 1000;

/**
 * The secrets that one child has been sent, so that whoever follows it next can mask them. They
 * are sealed in its mirror's vault, which is emptied when the mirror ends.
 */
export class Kept {
  readonly #core: Core;
  readonly #lease: Lease;
  readonly #patience: Patience;
  readonly #known: Map<string, Spelling> = new Map();
  #rows: number = 0;
  #isRead: boolean;
  #adding: Promise<unknown> = Promise.resolve();
  #joined: { others?: readonly Spelling[]; all: readonly Spelling[] } | undefined;

  /** `isNew` if the child cannot have been sent anything yet. */
  constructor(core: Core, lease: Lease, patience: Patience, isNew: boolean) {
    this.#core = core;
    this.#lease = lease;
    this.#patience = patience;
    this.#isRead = isNew;
  }

  async read(): Promise<void> {
    if (this.#isRead) return;
    const { store, vault } = this.#core;
    const { id } = this.#lease.task;
    for (const { name, sealed } of await patiently(() => store.log.secrets(id), this.#patience))
      this.#learn(JSON.parse(vault.unseal(secretPlace(id, name), sealed)) as Spelling[]);
    this.#isRead = true;
  }

  /** These and the `others`, each once. */
  with(others: readonly Spelling[] | undefined): readonly Spelling[] {
    if (!this.#joined || this.#joined.others !== others)
      this.#joined = { others, all: [...this.#known.values(), ...this.#unknown(others ?? [])] };
    return this.#joined.all;
  }

  /**
   * Once this resolves, they may be sent. Those that go with a message are the ones that a child
   * holds on to, so polls never use up the room for them.
   */
  add(secrets: readonly Spelling[], isForMessage: boolean): Promise<void> | undefined {
    if (this.#unknown(secrets).length === 0) return undefined;
    const room = isForMessage ? 2 * MAX_KEPT : MAX_KEPT;
    const added = this.#adding.then(() => this.#store(this.#unknown(secrets), room));
    this.#adding = added.catch(() => {});
    return added;
  }

  async #store(secrets: Spelling[], room: number): Promise<void> {
    if (secrets.length === 0 || this.#rows >= room) return;
    const { committer, vault } = this.#core;
    const lease = this.#lease;

    await patiently(() => {
      // A try whose answer was lost may have used its name.
      const name = randomUUID();
      const sealed = vault.seal(secretPlace(lease.task.id, name), JSON.stringify(secrets));
      return committer.commit(lease.task, () => ({ events: [], secret: { name, sealed } }));
    }, this.#patience);
    lease.notice();

    // A node that took over before that commit has read the vault without them.
    if (!lease.isHeld) throw stopped("LEASE_LOST", "The child is no longer followed here");
    await lease.resume();
    this.#learn(secrets);
  }

  #unknown(secrets: readonly Spelling[]): Spelling[] {
    return secrets.filter((secret) => !this.#known.has(keyOf(secret)));
  }

  #learn(secrets: readonly Spelling[]): void {
    for (const secret of secrets) this.#known.set(keyOf(secret), secret);
    this.#rows++;
    this.#joined = undefined;
  }
}
