import { createHash } from "node:crypto";

/** Choices that depend only on the labels, so that timing cannot change what a seed stands for. */
export function randomOf(...labels) {
  let draws = 0;
  const fraction = () =>
    createHash("sha256").update(`${labels} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(fraction() * (most - least + 1));

  return {
    between,
    chance: (odds) => fraction() < odds,
    pick: (choices) => choices[between(0, choices.length - 1)],
    shuffled(items) {
      const left = [...items];
      return items.map(() => left.splice(between(0, left.length - 1), 1)[0]);
    },
  };
}
