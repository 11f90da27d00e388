import { z } from "zod";
import { asText } from "../text/escape.ts";
import { type Library, mentions } from "../text/search.ts";
import { keywords, type Word } from "../text/words.ts";

const MAX_ANSWER_LENGTH: number = 200;

/** Whole numbers, with nothing but punctuation and small talk around them. */
const ONLY_NUMBERS: RegExp =
  /^(?:\d+(?!\.?\d)|[^\p{L}\d]|topics?|numbers?|option|no|and|please)+$/iu;

export function topicQuestion({ skipped }: Library, topics: Word[]): string {
  return [
    ...skipped.map((reason) => `Skipped: ${asText(reason)}`),
    "Which topic should the digest cover? Answer with a number, or with words of your own.",
    topics.map(({ text }, position) => `${position + 1}. ${text}`).join("\n"),
  ].join("\n\n");
}

/** Turns "2", "#2", "1 and 3" or "The LEASES, please" into the words to search for. */
export function topicAnswer(library: Library, topics: Word[]): z.ZodType<Word[]> {
  const advice = `Give a number from 1 to ${topics.length}, or a word that the documents use`;

  return z
    .union([z.string().max(MAX_ANSWER_LENGTH, "Use a few words"), z.number()], advice)
    .transform((answer) => chosenWords(String(answer), library, topics))
    .refine((words) => words.length > 0, advice);
}

function chosenWords(answer: string, library: Library, topics: Word[]): Word[] {
  const numbers = ONLY_NUMBERS.test(answer) ? (answer.match(/\d+/g) ?? []) : [];
  const picked = numbers.flatMap((number) => topics[Number(number) - 1] ?? []);

  // A number that is not on the list may be a word of the documents, such as a year.
  const isPick = picked.length > 0 && picked.length === numbers.length;
  const words = isPick ? picked : keywords(answer).filter((word) => mentions(library, word));
  return [...new Map(words.map((word) => [word.stem, word])).values()];
}
