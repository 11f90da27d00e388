import { expect, onTestFinished, test } from "vitest";
import { parseLocation } from "../../src/store/location.ts";
import { openStore } from "../../src/store/open.ts";
import { query } from "../support/postgres.ts";
import { freshPostgres, ON_POSTGRES } from "../support/stores.ts";
import { creation } from "./commits.ts";

test.runIf(ON_POSTGRES)(
  "what a later commit relies on waits for the disk, though the default is not to",
  async () => {
    const url = freshPostgres();
    const location = parseLocation(`${url}&options=-c%20synchronous_commit%3Doff`);
    const { schema } = location;
    const store = await openStore(location, Date.now);
    onTestFinished(() => store.close());
    await store.commit([creation("t")]);

    const triggers = ["blobs", "blob_pieces", "settings", "tasks"].map(
      (table) => `CREATE TRIGGER note AFTER INSERT OR UPDATE ON ${schema}.${table}
        FOR EACH ROW EXECUTE FUNCTION ${schema}.note();`,
    );
    await query(
      url,
      `CREATE TABLE ${schema}.notes (name text, setting text);
      CREATE FUNCTION ${schema}.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO ${schema}.notes VALUES (TG_TABLE_NAME, current_setting('synchronous_commit'));
        RETURN NULL;
      END $$; ${triggers.join("")}`,
    );

    const blob = { id: "b", ownerId: "t", label: "{}", shelf: "database", pieceBytes: 1, size: 0 };
    await store.blobs.begin(blob);
    await store.shelf.put("b", 0, new Uint8Array(1));
    await store.blobs.update("b", { size: 1 });
    await store.settings.setOnce("key", "salt");
    await store.families.markParents(["t"]);

    const names = ["blobs", "blob_pieces", "blobs", "settings", "tasks"];
    expect(await query(url, `TABLE ${schema}.notes`)).toEqual(
      names.map((name) => ({ name, setting: "on" })),
    );
  },
);
