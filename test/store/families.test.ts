import { expect, onTestFinished, test } from "vitest";
import { parseLocation } from "../../src/store/location.ts";
import { openStore } from "../../src/store/open.ts";
import { freshStore } from "../support/stores.ts";
import { creation, move, SCOPE } from "./commits.ts";

const MIRRORS = "@remote";
const mirror = (id, parentId, fields) => creation(id, { agent: MIRRORS, parentId, ...fields });

async function storeWith(...commits) {
  const store = await openStore(parseLocation(await freshStore()), Date.now);
  onTestFinished(() => store.close());
  for (const commit of commits) await store.commit([commit]);
  return store;
}

test("a conversation's mirrors are all found, and none of another agent, owner or context", async () => {
  const ours = Array.from({ length: 21 }, (_, index) => `m${index + 10}`);
  const { families } = await storeWith(
    creation("parent"),
    creation("other", { agent: "other" }),
    ...ours.map((id) => mirror(id, "parent")),
    mirror("x", "other"),
    mirror("y", "parent", { owner: "bob" }),
    mirror("z", "parent", { contextId: "d" }),
  );

  const found = [];
  for await (const { id } of families.inContext(SCOPE, "c", MIRRORS)) found.push(id);
  expect(found).toEqual(ours);
});

test("a parent that has ended is listed until it is unmarked", async () => {
  const { families } = await storeWith(
    ...["a", "b", "live"].flatMap((id) => [creation(id), mirror(`${id}-child`, id)]),
    ...["a", "b", "b-child"].map((id) => move(id, "COMPLETED")),
  );
  await families.markParents(["a", "b", "live"]);
  expect((await families.endedParents(10)).sort()).toEqual(["a", "b"]);
  expect(await families.withLiveChildren(["a", "b"])).toEqual(["a"]);

  await families.unmarkParents(["b"]);
  expect(await families.endedParents(10)).toEqual(["a"]);
});
