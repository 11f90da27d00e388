import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { extname, join } from "node:path";
import { LonghaulError } from "../../protocol/errors.ts";
import { oneLine } from "../output/printable.ts";

/** At four bytes each, these and an extension fit the usual limit of 255 bytes. */
const MAX_STEM_CHARACTERS: number = 50;

/** A name that an agent chose, as that of a plain, visible file on any system. */
export function safeName(name: string): string {
  const last = oneLine(name).split(/[/\\]/).findLast(Boolean) ?? "";
  const plain = last
    .slice(0, 1000)
    .replace(/[<>:"|?*]/g, "_")
    .replace(/^[.\s-]+|[.\s]+$/g, "")
    .replace(/^(con|prn|aux|nul|com\d|lpt\d)(?=$|\.)/i, "_$1");
  if (Buffer.byteLength(plain) <= MAX_STEM_CHARACTERS * 4) return plain || "file";

  const extension = /\.\w{1,10}$/.exec(plain)?.[0] ?? "";
  return [...plain].slice(0, MAX_STEM_CHARACTERS).join("") + extension;
}

/** The folder of a download. A file appears in it whole or not at all, and no link is followed. */
export class Folder {
  readonly #path: string;
  readonly #replaces: boolean;
  /** In lower case, since some file systems do not tell the cases apart. */
  readonly #taken: Set<string> = new Set();
  readonly #copies: Map<string, number> = new Map();

  constructor(path: string, replaces: boolean) {
    this.#path = path;
    this.#replaces = replaces;
  }

  /** Gives the path that the content was saved at. */
  async save(name: string, content: AsyncIterable<Uint8Array>): Promise<string> {
    const partial = join(this.#path, `.${crypto.randomUUID()}.partial`);
    try {
      await mkdir(this.#path, { recursive: true });
      await writeFile(partial, content, { flag: "wx" });
      const path = await this.#claim(safeName(name));
      await rename(partial, path);
      return path;
    } catch (cause) {
      await rm(partial, { force: true }).catch(() => {});
      if (cause instanceof LonghaulError) throw cause;
      throw new LonghaulError("CANNOT_WRITE", `Cannot save a file: ${(cause as Error).message}`, {
        hint: "Choose another folder with --dir",
        cause,
      });
    }
  }

  async #claim(name: string): Promise<string> {
    const extension = extname(name);
    const stem = name.slice(0, name.length - extension.length);

    for (let copy = this.#copies.get(name) ?? 1; ; copy++) {
      const numbered = copy === 1 ? name : `${stem}-${copy}${extension}`;
      const path = join(this.#path, numbered);
      if (this.#taken.has(numbered.toLowerCase())) continue;
      if (!this.#replaces && !(await createEmpty(path))) continue;

      this.#taken.add(numbered.toLowerCase());
      this.#copies.set(name, copy);
      return path;
    }
  }
}

/** False if anything, even a broken link, has the name already. */
async function createEmpty(path: string): Promise<boolean> {
  try {
    await writeFile(path, "", { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}
