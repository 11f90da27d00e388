/** Longhaul's own manual, for a caller who brings no documents. */

import { readdir, readFile } from "node:fs/promises";
import { toPassages } from "../text/passages.ts";
import type { Source } from "../text/sources.ts";

const REPOSITORY: URL = new URL("../../", import.meta.url);

export async function listManual(): Promise<string[]> {
  const pages = (await readdir(new URL("docs/", REPOSITORY))).filter((name) =>
    name.endsWith(".md"),
  );
  return ["README.md", ...pages.sort().map((name) => `docs/${name}`)];
}

export function manualPage(path: string): Source {
  return {
    name: path,
    read: async () => toPassages(await readFile(new URL(path, REPOSITORY), "utf8"), "markdown"),
  };
}
