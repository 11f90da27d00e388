import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { S3Shelf } from "../../src/store/blobs/s3.ts";
import { collectGarbage } from "../support/garbage.ts";
import { listen } from "../support/listen.ts";

const KEYS = { accessKeyId: "id", secretAccessKey: "secret" };

const answer = (status, body) => (response) => response.writeHead(status).end(body);
const [TAKEN, LISTED] = [answer(200), answer(200, "<Key>probe/0</Key>")];

/** A bucket that takes everything and holds nothing, until it is given a `fault`, or `next` answers. */
async function openShelf(credentials = KEYS, next = [TAKEN, TAKEN, LISTED]) {
  const bucket = { fault: undefined, next };
  const server = createServer((request, response) => {
    const [status, code] = bucket.fault ?? [200];
    request.resume();
    if (bucket.next.length > 0) return bucket.next.shift()(response);
    response.writeHead(status).end(code && `<Error><Code>${code}</Code></Error>`);
  });
  const { url: endpoint } = await listen(server);
  return { bucket, shelf: await S3Shelf.open({ bucket: "b", endpoint, credentials }) };
}

test.each([
  [400, "RequestTimeout", true],
  [400, "ExpiredToken", true],
  [400, "TokenRefreshRequired", true],
  [400, "IncompleteBody", true],
  [307, "TemporaryRedirect", true],
  [503, "SlowDown", true],
  [301, "PermanentRedirect", false],
  [403, "RequestTimeTooSkewed", true],
  [409, "OperationAborted", true],
  [403, "AccessDenied", false],
])("%i %s is an outage that tasks wait out: %s", async (status, code, isOutage) => {
  const { bucket, shelf } = await openShelf();
  bucket.fault = [status, code];
  for (const act of [() => shelf.put("blob", 0, new Uint8Array(1)), () => shelf.remove("blob")])
    expect((await act().catch((error) => error)).code === "UNAVAILABLE").toBe(isOutage);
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
  await expect(shelf.remove("blob")).rejects.toThrow("NoSuchBucket");
});

test("a bucket that would never give a file back stops start-up", async () => {
  const writeOnly = (response) => {
    const { method, url } = response.req;
    (url.includes("?") ? LISTED : answer(method === "GET" ? 403 : 200))(response);
  };
  await expect(openShelf(KEYS, Array(4).fill(writeOnly))).rejects.toThrow("HTTP 403");
});

test.each([
  [
    "is not found, as when the endpoint names the bucket too",
    answer(404, "<Code>NoSuchKey</Code>"),
  ],
  ["misses the file, as when the prefix is not kept as it is spelt", answer(200)],
])("so does one that would never lose a file, whose listing %s", async (_, listing) => {
  const route = (response) => (response.req.url.includes("?") ? listing : TAKEN)(response);
  await expect(openShelf(KEYS, Array(4).fill(route))).rejects.toThrow("Cannot use the bucket");
});

test("a file is removed to the end of a listing that comes in pages", async () => {
  const { bucket, shelf } = await openShelf();
  const asked = [];
  const more = (token) => `<NextContinuationToken>${token}</NextContinuationToken>`;
  bucket.next = [`<Key>blob/7</Key>${more("a+=")}`, "", more("b"), "<Key>blob/8</Key>", ""].map(
    (body) => (response) => asked.push(response.end(body).req.url.replace(/\?.*blob%2F/, "")),
  );
  await shelf.remove("blob");
  expect(asked).toEqual([
    "/b",
    "/b/blob/7",
    "/b&continuation-token=a%2B%3D",
    "/b&continuation-token=b",
    "/b/blob/8",
  ]);
});

test("a 5xx that passes at once is not seen", async () => {
  const { bucket, shelf } = await openShelf();
  bucket.next = [500, 503].map((status) => answer(status));
  await shelf.put("blob", 0, new Uint8Array(1));
  expect(bucket.next).toEqual([]);
});

test("a bucket that goes silent runs out of time, even after a garbage collection", async () => {
  const { bucket, shelf } = await openShelf();
  const timer = new AbortController();
  const timeout = vi.spyOn(AbortSignal, "timeout").mockReturnValue(timer.signal);
  onTestFinished(() => timeout.mockRestore());
  bucket.next.push(() => {
    collectGarbage();
    timer.abort();
  });
  await expect(shelf.get("blob", 0)).rejects.toMatchObject({ code: "UNAVAILABLE" });
});
