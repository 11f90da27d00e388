/** A small full-text index: which topics the documents have, and which passages cover one. */

import type { Passage } from "./passages.ts";
import { refuse } from "./sources.ts";
import { keywords, type Word } from "./words.ts";

/** A step's result, so it holds only what can be stored. Maps can. */
export interface Document {
  name: string;
  /** By stem. */
  terms: Map<string, Term>;
}

interface Term {
  word: Word;
  /** The passages that have the word in their text or heading. */
  passages: Passage[];
  /** How much those passages are about it. */
  weight: number;
}

export interface Library {
  documents: Document[];
  /** A sentence for each file that could not be read. */
  skipped: string[];
}

export interface Finding extends Passage {
  document: string;
}

const TOPICS: number = 8;
const FINDINGS: number = 8;
const HEADING_WEIGHT: number = 2;

export function buildIndex(name: string, passages: Passage[]): Document {
  const terms = new Map<string, Term>();

  for (const passage of passages) {
    const words = keywords(passage.text);
    if (words.length === 0) continue;

    const inHeading = keywords(passage.heading);
    for (const [position, word] of [...inHeading, ...words].entries()) {
      const term = terms.get(word.stem) ?? { word, passages: [], weight: 0 };
      terms.set(word.stem, term);
      if (term.passages.at(-1) === passage) continue;
      term.passages.push(passage);
      term.weight += position < inHeading.length ? HEADING_WEIGHT : 1;
    }
  }
  return terms.size > 0 ? { name, terms } : refuse("has no prose to index");
}

/** The words that the most passages are about, the commonest first and numbers last. */
export function findTopics({ documents }: Library): Word[] {
  const totals = new Map<string, { word: Word; weight: number }>();

  for (const { terms } of documents) {
    for (const [stem, { word, weight }] of terms) {
      const total = totals.get(stem) ?? { word, weight: 0 };
      totals.set(stem, { word: total.word, weight: total.weight + weight });
    }
  }
  return [...totals.values()]
    .map(({ word, weight }) => ({ word, weight: /^\d+$/.test(word.text) ? 0 : weight }))
    .sort((a, b) => b.weight - a.weight)
    .slice(0, TOPICS)
    .map(({ word }) => word);
}

export function mentions({ documents }: Library, { stem }: Word): boolean {
  return documents.some(({ terms }) => terms.has(stem));
}

/** The best passages, in the order of the documents. */
export function search({ documents }: Library, words: Word[]): Finding[] {
  const stems = new Set(words.map(({ stem }) => stem));
  const worth = rarities(documents, stems);

  const candidates = documents.flatMap(({ name, terms }) => {
    const passages = new Set([...stems].flatMap((stem) => terms.get(stem)?.passages ?? []));
    return [...passages]
      .sort((a, b) => a.line - b.line)
      .map((passage) => ({ ...passage, document: name, score: score(passage, worth) }));
  });
  const best = new Set(candidates.toSorted((a, b) => b.score - a.score).slice(0, FINDINGS));
  return candidates.filter((candidate) => best.has(candidate));
}

/** What each word is worth: the fewer passages have it, the more. */
function rarities(documents: Document[], stems: Set<string>): Map<string, number> {
  const uses = (stem: string): number =>
    documents.reduce((sum, { terms }) => sum + (terms.get(stem)?.passages.length ?? 0), 0);
  return new Map([...stems].map((stem) => [stem, 1 / Math.log(2 + uses(stem))]));
}

/** Having more and rarer words counts most; saying them more often breaks ties. */
function score({ heading, text }: Passage, worth: Map<string, number>): number {
  const hits = keywords(`${heading} ${text}`).filter(({ stem }) => worth.has(stem));
  const found = [...new Set(hits.map(({ stem }) => stem))];
  // A passage that only leads into a list or a listing says little when quoted alone.
  const emphasis = text.endsWith(":") ? 0 : hits.length / (hits.length + 1);
  return found.reduce((sum, stem) => sum + (worth.get(stem) ?? 0), 0) * (1 + emphasis / 4);
}
