import { type Agent, defineAgent, LonghaulError } from "longhaul";
import { buildIndex, type Library, search } from "../text/search.ts";
import { UNREADABLE } from "../text/sources.ts";
import { keywords } from "../text/words.ts";
import { listFolder } from "./folder.ts";

/** The folder is the operator's choice. A caller gives only the question. */
export function retriever(folder: string): Agent {
  return defineAgent({
    name: "retrieve",
    description: "Finds the passages of a folder's documents that bear on a question",

    run: (task) =>
      task.step("search", async () => {
        const question = task.input.text;
        const library = await index(folder);
        const passages = search(library, keywords(question));
        return { question, passages, skipped: library.skipped };
      }),
  });
}

async function index(folder: string): Promise<Library> {
  const library: Library = { documents: [], skipped: [] };

  for (const { name, read } of await listFolder(folder)) {
    try {
      library.documents.push(buildIndex(name, await read()));
    } catch (error) {
      if (!(error instanceof LonghaulError && error.code === UNREADABLE)) throw error;
      library.skipped.push(`${name} ${error.message}.`);
    }
  }
  return library;
}
