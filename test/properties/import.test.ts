import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { importChunks, importLines, rewritten, withExport } from "../archive/exports.ts";
import { rowsOf, STORES } from "../archive/scene.ts";
import { byteChange, fieldChange, mutatedBytes, mutatedJson, runs } from "./mutation.ts";

describe.each(STORES)("into %s", { timeout: 600_000 }, (_, fresh) => {
  /** Gives the store if it was filled. A refusal must have a code, and leave the store empty. */
  function importer() {
    let to;
    return async (fill) => {
      to ??= fresh();
      const store = to;
      const error = await fill(store).then(
        () => (to = undefined),
        (thrown) => thrown,
      );
      if (!error) return store;
      expect(error.code, error.stack).toMatch(/^(INVALID_EXPORT|WRONG_SECRET)$/);
      expect((await rowsOf(store)).tasks).toEqual([]);
    };
  }

  test("an export with damaged bytes is refused, or nothing that matters was touched", async () => {
    const { text, store } = await withExport();
    const attempt = importer();
    const holds = async (change, split) => {
      const bytes = mutatedBytes(Buffer.from(text), change);
      const chunks = [bytes.subarray(0, split), bytes.subarray(split)];
      const filled = await attempt((to) => importChunks(chunks, to));
      if (filled) expect(await rowsOf(filled)).toEqual(await rowsOf(store));
    };
    await fc.assert(fc.asyncProperty(byteChange, fc.nat(text.length), holds), runs(10));
  });

  test("one with an odd value under a right checksum is taken whole, or refused", async () => {
    const { lines } = await withExport();
    const attempt = importer();
    const holds = async (place, change) => {
      fc.pre(change.value !== "deep");
      const edit = (entry) => JSON.parse(mutatedJson(entry, [change]));
      const filled = await attempt((to) => importLines(rewritten(lines, place, edit), to));
      if (filled) expect((await rowsOf(filled)).tasks).toHaveLength(2);
    };
    const place = fc.noBias(fc.nat(lines.length - 1));
    await fc.assert(fc.asyncProperty(place, fieldChange, holds), runs(10));
  });
});
