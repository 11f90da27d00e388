/**
 * Reads documents, asks which topic to cover, and streams a digest with sources.
 *
 * Kill the server at any point and start it again. `run` begins from the top, each step and
 * question that had finished gives its recorded result, and the task carries on from there.
 */

import { defineAgent, StepError, type TaskContext } from "longhaul";
import { asText } from "../text/escape.ts";
import { buildIndex, findTopics, type Library, search } from "../text/search.ts";
import { fileSource, type Source, UNREADABLE } from "../text/sources.ts";
import { listManual, manualPage } from "./manual.ts";
import { digest } from "./markdown.ts";
import { topicAnswer, topicQuestion } from "./topic-question.ts";

const HELP: string =
  "Send me Markdown or plain text files. I index them, ask which topic to cover, " +
  "and write a digest with sources.";

export default defineAgent({
  name: "digest",
  description: "Turns your documents into a Markdown digest of one topic, with sources",
  skills: [
    {
      id: "digest",
      name: "Digest documents",
      description: HELP,
      tags: ["documents", "search", "markdown"],
      inputModes: ["text/markdown", "text/plain"],
    },
  ],
  defaultOutputModes: ["text/markdown"],

  // An answer that needs no work needs no task.
  reply: ({ text, files }) => (files.length === 0 && /^\W*help\W*$/i.test(text) ? HELP : undefined),

  async run(task) {
    const library = await indexAll(task, await gatherSources(task));
    if (library.documents.length === 0) {
      return task.reject(
        ["I could not read any document.", ...library.skipped.map(asText)].join(" "),
      );
    }

    // The same documents always give the same topics, so finding them needs no step.
    const topics = findTopics(library);

    // The task is parked here and holds nothing. An answer that fails the schema is refused.
    const { data: words } = await task.ask("topic", topicQuestion(library, topics), {
      schema: topicAnswer(library, topics),
      timeout: "7d",
    });

    // If this step is cut short, the artifact is begun again: no reader sees any text twice.
    await task.step("write", async (step) => {
      const artifact = step.artifact("digest.md", { mediaType: "text/markdown" });
      for (const block of digest(words, search(library, words), library.skipped)) {
        await artifact.append(block);
      }
    });
  },
});

/** The files that came with the first message, or else what the caller chooses when asked. */
async function gatherSources(task: TaskContext): Promise<Source[]> {
  let { files } = task.input;

  for (let round = 1; files.length === 0; round++) {
    const answer = await task.ask(
      `documents ${round}`,
      `Reply to task ${task.id} with Markdown or plain text files, ` +
        `or with "yes" to digest Longhaul's own manual instead.`,
    );
    files = answer.files;
    if (files.length > 0) break;

    if (/^\W*(n|no|nope)\b/i.test(answer.text)) return task.reject("There is nothing to digest.");
    if (/^\W*(y|yes|yeah|yep|ok|okay|sure)\b/i.test(answer.text)) {
      // The disk may have changed by the next replay, so it is only ever read in a step.
      return (await task.step("list the manual", listManual)).map(manualPage);
    }
  }
  return files.map(fileSource);
}

/** One step for each document, so that a crash costs one document's work at most. */
async function indexAll(task: TaskContext, sources: Source[]): Promise<Library> {
  const library: Library = { documents: [], skipped: [] };

  for (const [position, source] of sources.entries()) {
    try {
      // Named by position, because two files may have the same name.
      const document = await task.step(`index ${position + 1}`, async (step) => {
        await step.progress(
          `Indexing ${asText(source.name)} (${position + 1} of ${sources.length})`,
        );
        return buildIndex(source.name, await source.read());
      });
      library.documents.push(document);
    } catch (error) {
      // A step's error is recorded too, with its code, so every replay skips the same files.
      if (!(error instanceof StepError && error.code === UNREADABLE)) throw error;
      library.skipped.push(`${source.name} ${error.message}.`);
    }
  }
  return library;
}
