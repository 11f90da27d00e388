import type { Core } from "../../tasks/core.ts";

/** A reference, as the log holds it, or the end of a link, as a step may have returned it. */
const FILE_NAMES: RegExp =
  /longhaul-file:([\da-f-]{36})\.[\da-f]{32}|\/files\/([\da-f-]{36})\?expires=\d+&signature=[\da-f]{32}/g;

/** Gives a task its own copies of another task's large files, since that task may be removed first. */
export class FileCopies {
  readonly #core: Core;
  readonly #from: string;
  readonly #to: string;
  /** Each file's copy, or undefined if it is left alone. */
  readonly #copies: Map<string, string | undefined> = new Map();

  constructor(core: Core, from: string, to: string) {
    this.#core = core;
    this.#from = from;
    this.#to = to;
  }

  /** The JSON, naming the copies. */
  async rewrite(json: string): Promise<string> {
    const { links } = this.#core.files;
    const renamed = new Map<string, string>();

    for (const [name, referenced, linked] of json.matchAll(FILE_NAMES)) {
      const isSigned = referenced ? links.reference(referenced) === name : links.read(name);
      const copy = isSigned && (await this.#copy((referenced ?? linked) as string));
      if (!copy) continue;
      const reference = links.reference(copy);
      renamed.set(name, referenced ? reference : links.present(reference, ""));
    }
    return json.replace(FILE_NAMES, (name) => renamed.get(name) ?? name);
  }

  async #copy(blobId: string): Promise<string | undefined> {
    if (!this.#copies.has(blobId)) {
      const { blobs } = this.#core.files;
      const blob = (await this.#isItsOwn(blobId)) ? await blobs.find(blobId) : undefined;
      const copy =
        blob && (await blobs.write({ ownerId: this.#to, label: blob.label }, blobs.read(blob)));
      this.#copies.set(blobId, copy?.id);
    }
    return this.#copies.get(blobId);
  }

  /** Its mirrors' files count. Any other task's do not: a copy would renew a link that has expired. */
  async #isItsOwn(blobId: string): Promise<boolean> {
    const { blobs, tasks } = this.#core.store;
    const ownerId = (await blobs.get(blobId))?.ownerId;
    if (ownerId === undefined) return false;
    return ownerId === this.#from || (await tasks.get(ownerId))?.parentId === this.#from;
  }
}
