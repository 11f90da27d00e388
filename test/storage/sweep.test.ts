import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { Blobs } from "../../src/tasks/files/blobs.ts";
import { capturedLog, movableClock } from "../support/server.ts";

const DAY = 24 * 3_600_000;
const ABOUT = { ownerId: "nobody", label: "{}" };

/** Files in pieces of one byte, on a shelf that refuses to remove those in `locked`. */
async function open() {
  const clock = movableClock();
  const store = await openStore({ kind: "memory" }, clock.now);
  onTestFinished(() => store.close());
  const [held, locked] = [new Set(), new Set()];
  const shelf = {
    name: "test",
    pieceBytes: 1,
    put: async (id) => held.add(id),
    remove: async (id) => (locked.has(id) ? Promise.reject(new Error("Locked")) : held.delete(id)),
  };
  const { log, lines } = capturedLog();
  const blobs = new Blobs({ store, clock, log, fileSettings: { shelf } });
  return { blobs, store, clock, held, locked, lines };
}

test("a file that cannot be removed holds up no other, is not served, and is tried again", async () => {
  const { blobs, store, clock, held, locked, lines } = await open();
  const { id } = await blobs.write(ABOUT, [new Uint8Array(1)]);
  await blobs.write(ABOUT, [new Uint8Array(1)]);
  locked.add(id);
  await store.blobs.disown(ABOUT.ownerId);

  await blobs.sweep();
  expect([...held]).toEqual([id]);
  expect(lines).toMatchObject([{ file: id }]);
  await expect(blobs.find(id)).rejects.toThrow("has been removed");

  locked.clear();
  clock.advance(DAY);
  await blobs.sweep();
  expect([...held]).toEqual([]);
});

test("what a writer adds after its file was swept away is left for the next sweep", async () => {
  const { blobs, clock, held, locked } = await open();
  async function* slowly() {
    yield new Uint8Array(1);
    const [id] = held;
    clock.advance(DAY);
    await blobs.sweep();
    locked.add(id);
    yield new Uint8Array(1);
  }
  await expect(blobs.write(ABOUT, slowly())).rejects.toMatchObject({ code: "FILE_TOO_SLOW" });

  locked.clear();
  await blobs.sweep();
  expect([...held]).toEqual([]);
});
