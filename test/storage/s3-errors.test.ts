import { createServer } from "node:http";
import { expect, test } from "vitest";
import { S3Shelf } from "../../src/store/blobs/s3.ts";
import { listen } from "../support/listen.ts";

const KEYS = { accessKeyId: "id", secretAccessKey: "secret" };

/** A bucket that takes everything and holds nothing, until it is given a `fault`. */
async function openShelf(credentials = KEYS) {
  const bucket = { fault: undefined };
  const server = createServer((request, response) => {
    const [status, code] = bucket.fault ?? [request.method === "HEAD" ? 404 : 200];
    request.resume();
    response.writeHead(status).end(code && `<Error><Code>${code}</Code></Error>`);
  });
  const { url: endpoint } = await listen(server);
  return { bucket, shelf: await S3Shelf.open({ bucket: "b", endpoint, credentials }) };
}

test.each([
  [400, "RequestTimeout", true],
  [400, "ExpiredToken", true],
  [403, "RequestTimeTooSkewed", true],
  [409, "OperationAborted", true],
  [403, "AccessDenied", false],
])("%i %s is an outage that tasks wait out: %s", async (status, code, isOutage) => {
  const { bucket, shelf } = await openShelf();
  bucket.fault = [status, code];
  const error = await shelf.put("blob", 0, new Uint8Array(1)).catch((error) => error);
  expect(error.code === "UNAVAILABLE").toBe(isOutage);
});

test("so is a provider of credentials that fails", async () => {
  let isDown = false;
  const { shelf } = await openShelf(async () => (isDown ? Promise.reject(new Error("no")) : KEYS));
  isDown = true;
  await expect(shelf.get("blob", 0)).rejects.toMatchObject({ code: "UNAVAILABLE" });
});

test("a bucket that has gone is not taken for a file that has", async () => {
  const { bucket, shelf } = await openShelf();
  bucket.fault = [404, "NoSuchBucket"];
  await expect(shelf.get("blob", 0)).rejects.toThrow("NoSuchBucket");
});
