/** Drafts by choosing sentences, so it needs no model. It has no effects, so it needs no step. */

import { defineAgent } from "longhaul";
import { keywords } from "../text/words.ts";
import { type Claim, sentences } from "./draft.ts";
import { dataOf, findings } from "./messages.ts";

const CLAIMS: number = 5;

export default defineAgent({
  name: "summarise",
  description: "Drafts an answer from the sentences that best fit a question",

  async run(task) {
    const { question, passages } = dataOf(task, findings);
    const wanted = stemsOf(question);
    const overlap = (text: string): number =>
      [...stemsOf(text)].filter((stem) => wanted.has(stem)).length;

    // One sentence of each passage, so that the draft draws on several sources.
    const byOverlap = (a: Claim, b: Claim): number => overlap(b.text) - overlap(a.text);
    const best = passages.flatMap((passage) =>
      sentences(passage.text)
        .map((text) => ({ ...passage, text }))
        .sort(byOverlap)
        .slice(0, 1),
    );
    return { claims: best.sort(byOverlap).slice(0, CLAIMS) };
  },
});

function stemsOf(text: string): Set<string> {
  return new Set(keywords(text).map(({ stem }) => stem));
}
