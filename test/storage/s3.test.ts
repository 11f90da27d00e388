import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { S3Shelf } from "../../src/store/blobs/s3.ts";
import { download, MiB, sha256 } from "../support/bytes.ts";
import { program } from "../support/programs.ts";
import { startSeaweed } from "../support/seaweed.ts";
import { countRows, startServer } from "../support/server.ts";
import { artifactText } from "../support/wire.ts";

const weed = await program("weed");
const BIG = randomBytes(9 * MiB);
const hashOfInput = async (task) => sha256(await task.input.files[0].readBytes());
const linkOf = (task) => task.history[0].parts[0].url;

describe.skipIf(!weed)("files in S3", () => {
  let s3;
  beforeAll(async () => {
    s3 = await startSeaweed(weed);
  }, 120_000);
  afterAll(() => s3?.stop());

  test("are stored there and not in the database, read by the agent, and served with ranges", async () => {
    const running = await startServer(hashOfInput, {
      files: { s3: { ...s3.options, prefix: "a/" } },
    });
    const task = await running.wire.send([{ raw: BIG.toString("base64") }]);

    expect(artifactText(task)).toBe(sha256(BIG));
    expect([(await s3.objects("a/")).length, await countRows(running, "blobPieces")]).toEqual([
      3, 0,
    ]);
    expect(sha256(await download(linkOf(task)))).toBe(sha256(BIG));
    const range = `bytes=${4 * MiB - 3}-${4 * MiB + 2}`;
    expect(await download(linkOf(task), { headers: { range } })).toEqual(
      BIG.subarray(4 * MiB - 3, 4 * MiB + 3),
    );
  });

  test("go with their task", async () => {
    const options = {
      files: { urlLifetime: 0, s3: { ...s3.options, prefix: "b/" } },
      retention: [{ after: 0 }],
    };
    const { wire } = await startServer(
      { deduplicate: false, run: (task) => task.ask("q", "?") },
      options,
    );
    const { id } = await wire.send([{ raw: BIG.toString("base64") }]);
    expect(await s3.objects("b/")).toHaveLength(3);

    await wire.cancel(id);
    await expect.poll(() => s3.objects("b/")).toEqual([]);
  });

  test("are removed whole, though their first piece is missing, and take no neighbour along", async () => {
    const shelf = await S3Shelf.open({ ...s3.options, prefix: "c/a b+c&/" });
    await Promise.all([1, 10].map((place) => shelf.put("file", place, new Uint8Array(1))));
    await shelf.put("file2", 0, new Uint8Array(1));
    await shelf.remove("file");
    expect(await s3.objects("c/")).toEqual([expect.stringContaining("file2/0")]);
  });

  test("can be turned on for a store whose older files are in the database", async () => {
    const before = await startServer(hashOfInput);
    const { id } = await before.wire.send([{ raw: BIG.toString("base64") }]);
    await before.server.close();

    const { wire } = await startServer(hashOfInput, {
      store: before.store,
      files: { s3: s3.options },
    });
    expect(sha256(await download(linkOf(await wire.get(id))))).toBe(sha256(BIG));
  });

  test.each([
    ["bucket", { bucket: "missing" }],
    ["key", { credentials: { accessKeyId: "server-key", secretAccessKey: "wrong-secret" } }],
  ])("with a wrong %s stop start-up, and no key is printed", async (_, wrong) => {
    const error = await startServer(hashOfInput, {
      files: { s3: { ...s3.options, ...wrong } },
    }).catch((e) => e);
    expect(error.message).toMatch(/^Cannot use the bucket/);
    expect(error.message).not.toMatch(/-secret/);
  });
});
