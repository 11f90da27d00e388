import { readdir, readFile, stat } from "node:fs/promises";
import { join, relative } from "node:path";
import { fileSource, type Source } from "../text/sources.ts";

/**
 * The Markdown and text files in a folder and below it. Agents choose from this list, and never
 * make a path of what a caller says, so a caller can reach no other file.
 */
export async function listFolder(folder: string): Promise<Source[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const paths = entries
    .filter((entry) => entry.isFile() && /\.(md|markdown|txt)$/i.test(entry.name))
    .map(({ parentPath, name }) => join(parentPath, name));

  return Promise.all(
    paths.sort().map(async (path, position) => {
      const readText = async (): Promise<string> =>
        new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path));
      const { size } = await stat(path);
      return fileSource({ filename: relative(folder, path), size, readText }, position);
    }),
  );
}
