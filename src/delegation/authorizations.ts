import { secretPlace } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import type { Sealed } from "./hop.ts";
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

  async read(answers: readonly Sealed[]): Promise<void> {
    const unread = answers.filter(({ secret: name }) => !this.#byName.has(name));
    if (unread.length === 0) return;

    const { store, vault } = this.#core;
    const rows = await store.log.secrets(this.#parentId);
    for (const { secret: name, form } of unread) {
      const row = rows.find((each) => each.name === name);
      this.areGone ||= !row;
      if (!row) continue;

      const secret = vault.unseal(secretPlace(this.#parentId, name), row.sealed);
      this.#byName.set(name, secret);
      for (const spelling of secretsOfAnswer(form, secret)) this.secrets.push(spelling);
    }
  }

  /** One that has been read. */
  reveal(name: string): string {
    return this.#byName.get(name) as string;
  }
}
