import type { TaskArtifactUpdateEvent as Update } from "../protocol/types.ts";
import { contentOf, type Mask, NO_TAIL, type Tail, withContent } from "./mask.ts";

/** Honest chunks often end as a secret begins for fewer characters than this, and are not kept waiting. */
const SUSPICIOUS_LENGTH: number = 4;
/** Enough for the longest header, sent a character at a time. */
const MAX_HELD: number = 16_384;

/**
 * Masks a child's artifact updates, where a secret may be split between chunks. One that ends in
 * what could be the beginning of a secret waits for the next, and is passed on whole if it was not.
 */
export class Chunks {
  readonly #mask: Mask;
  readonly #waiting: Map<string, { tail: Tail; held: Update[] }> = new Map();
  readonly #placed: Set<string>;

  /** `stored` are the ids of the artifacts that have been passed on before. */
  constructor(mask: Mask, stored: Iterable<string> = []) {
    this.#mask = mask;
    this.#placed = new Set(stored);
  }

  /** The updates that may now be stored. */
  pass(update: Update): Update[] {
    const mask = this.#mask;
    const isNew = !this.#placed.has(update.artifact.artifactId);
    this.#placed.add(update.artifact.artifactId);
    if (mask.isEmpty) return [update];

    const { parts, ...labels } = update.artifact;
    const before = update.append ? this.#waiting.get(labels.artifactId) : undefined;
    const { tail: earlier = NO_TAIL, held = [] } = before ?? {};

    const isOpen = !update.lastChunk && held.length < MAX_HELD;
    const { pieces, tail } = mask.after(earlier, parts.map(contentOf), isOpen);
    const [settled = "", ...contents] = pieces;
    const artifact = { ...mask.value(labels), parts: mask.parts(parts, contents) };
    const masked = { ...update, artifact };
    amend(held, earlier.text, settled).push(masked);

    const waits = tail.text.length >= SUSPICIOUS_LENGTH || tail.ranges.length > 0;
    if (tail.text) this.#waiting.set(labels.artifactId, { tail, held: waits ? held : [] });
    else this.#waiting.delete(labels.artifactId);

    if (!waits) return held;
    if (!isNew) return [];
    // A new artifact takes its place among the others now, and is replaced when its end is known.
    masked.append = false;
    return amend([masked], tail.text, "");
  }

  /** The child has paused, ended or withdrawn its drafts, so nothing follows what is held. */
  rest(): Update[] {
    const waiting = [...this.#waiting.values()];
    this.#waiting.clear();
    return waiting.flatMap(({ tail, held }) =>
      amend(held, tail.text, this.#mask.after(tail, [], false).pieces.join("")),
    );
  }
}

/** Changes the end of their content from `was` to `now`, by replacing updates in the list. */
function amend(updates: Update[], was: string, now: string): Update[] {
  let same = 0;
  while (same < was.length && was[same] === now[same]) same++;
  let [left, added] = [was.length - same, now.slice(same)];

  for (let index = updates.length - 1; index >= 0 && left > 0; index--) {
    const update = updates[index] as Update;
    const parts = update.artifact.parts.toReversed().map((part) => {
      const content = contentOf(part);
      const cut = Math.min(left, content.length);
      if (cut === 0) return part;
      const amended = withContent(part, content.slice(0, -cut) + added);
      [left, added] = [left - cut, ""];
      return amended;
    });
    updates[index] = { ...update, artifact: { ...update.artifact, parts: parts.reverse() } };
  }
  return updates;
}
