import type { TaskArtifactUpdateEvent as Update } from "../protocol/types.ts";
import { contentOf, type Mask, withContent } from "./mask.ts";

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
  readonly #waiting: Map<string, { dangling: string; held: Update[] }> = new Map();

  constructor(mask: Mask) {
    this.#mask = mask;
  }

  /** The updates that may now be stored. */
  pass(update: Update): Update[] {
    const mask = this.#mask;
    if (mask.isEmpty) return [update];
    const { parts, ...labels } = update.artifact;
    const before = update.append ? this.#waiting.get(labels.artifactId) : undefined;
    const { dangling: earlier = "", held = [] } = before ?? {};

    const pieces = mask.across([earlier, ...parts.map(contentOf)]);
    const [kept = "", ...contents] = pieces;
    const artifact = { ...mask.value(labels), parts: mask.parts(parts, contents) };
    const masked = { ...update, artifact };
    shorten(held, earlier.length - kept.length);
    held.push(masked);

    const dangling = update.lastChunk ? "" : mask.dangling(pieces.join(""));
    const waits = dangling.length >= SUSPICIOUS_LENGTH && held.length < MAX_HELD;
    if (dangling) this.#waiting.set(labels.artifactId, { dangling, held: waits ? held : [] });
    else this.#waiting.delete(labels.artifactId);

    if (!waits) return held;
    // A whole artifact takes its place among the others now, and is replaced when its end is known.
    return update.append ? [] : shorten([masked], dangling.length);
  }

  /** The child has paused or ended, so nothing follows what is held. */
  rest(): Update[] {
    return [...this.#waiting.values()].flatMap(({ held }) => held.splice(0));
  }
}

/** Takes that many characters off the end of their content, by replacing updates in the list. */
function shorten(updates: Update[], length: number): Update[] {
  for (let index = updates.length - 1, left = length; index >= 0 && left > 0; index--) {
    const update = updates[index] as Update;
    const parts = update.artifact.parts.toReversed().map((part) => {
      const content = contentOf(part);
      const cut = Math.min(left, content.length);
      left -= cut;
      return cut > 0 ? withContent(part, content.slice(0, -cut)) : part;
    });
    updates[index] = { ...update, artifact: { ...update.artifact, parts: parts.reverse() } };
  }
  return updates;
}
