export interface Word {
  /** As written, in lower case. */
  text: string;
  /** What its spellings share: "Cafés" and "cafe" have the same stem. */
  stem: string;
}

/** English words that say nothing about a topic, in a document or in an answer. */
const COMMON: ReadonlySet<string> = new Set(
  `about above after again all already also always an and another any are as at be because been
  before being below between both but by can cannot could did do does don down each either else
  even ever every few first for from get gets give gives had has have he her here him his how if
  in into is it its itself just last less let like ll made make makes many may me more most much
  must my need needs never new next no none nor not nothing now number of off on once one only
  onto or other others our out over own per please re same say says see shall she should show
  since so some still such take takes tell than thanks that the their them then there these they
  this those three through to too topic two under unless until up upon us use used uses using ve
  very want was we were what whatever when where whether which while who whom whose why will
  with within without would yes yet you your`.split(/\s+/),
);

/** The words of a text that could name a topic, in order. */
export function keywords(text: string): Word[] {
  const words =
    text
      .normalize("NFKC")
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return words
    .filter((word) => word.length > 1 && word.length <= 40 && !COMMON.has(word))
    .map((word) => ({ text: word, stem: stemOf(word) }));
}

function stemOf(word: string): string {
  return word
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .replace(/(?<=..)ies?$/, "y")
    .replace(/(?<=..[^s])s$/, "")
    .replace(/(?<=ch|sh|ss|x)e$/, "");
}
