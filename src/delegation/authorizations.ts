import type { Message } from "../protocol/types.ts";
import { secretPlace } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import type { Journal } from "./journal.ts";
import { type Spelling, secretsOfAnswer } from "./secrets.ts";

/** What a parent's caller has supplied for one child. It stays in the parent's vault. */
export class Authorizations {
  readonly secrets: Spelling[] = [];
  /** The parent has ended and its vault has been emptied, before all of them were read. */
  areGone: boolean = false;
  readonly #core: Core;
  readonly #parentId: string;
  readonly #byName: Map<string, string> = new Map();

  constructor(core: Core, parentId: string) {
    this.#core = core;
    this.#parentId = parentId;
  }

  /** `job` is the message that the child was given. */
  async read({ sealed, prompts, told }: Journal, job: Message): Promise<void> {
    const unread = sealed.filter(({ secret: name }) => !this.#byName.has(name));
    if (unread.length === 0) return;

    const { store, vault } = this.#core;
    const rows = await store.log.secrets(this.#parentId);
    const open = JSON.stringify([job.parts, ...prompts.values()]);
    for (const { secret: name, form } of unread) {
      const row = rows.find((each) => each.name === name);
      this.areGone ||= !row;
      if (!row) continue;

      const secret = vault.unseal(secretPlace(this.#parentId, name), row.sealed);
      this.#byName.set(name, secret);
      told.add(form === "message" ? JSON.parse(secret) : secret);
      for (const spelling of secretsOfAnswer(form, secret, open)) this.secrets.push(spelling);
    }
  }

  /** One that has been read. */
  reveal(name: string): string {
    return this.#byName.get(name) as string;
  }
}
