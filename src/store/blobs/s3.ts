import { setTimeout as sleep } from "node:timers/promises";
import { AwsClient } from "aws4fetch";
import { explain, LonghaulError, ProtocolError } from "../../protocol/errors.ts";
import type { Shelf } from "./shelf.ts";

export interface S3Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

export interface S3Options {
  bucket: string;
  /** Put before every key, such as `longhaul/`. */
  prefix?: string;
  /** For storage other than Amazon's. */
  endpoint?: string;
  /** Default `AWS_REGION`, then us-east-1. */
  region?: string;
  /** Default the `AWS_*` variables. A function, such as an AWS SDK provider, is asked for each request. */
  credentials?: S3Credentials | (() => Promise<S3Credentials>);
}

const TIMEOUT_MS: number = 60_000;
const RETRIES: number = 2;
const RETRY_DELAY_MS: number = 50;

/** S3's codes below 500 that say nothing against the request. */
const PASSING: readonly string[] = [
  "RequestTimeout",
  "OperationAborted",
  "IncompleteBody",
  "TemporaryRedirect",
  "ExpiredToken",
  "TokenRefreshRequired",
  "RequestTimeTooSkewed",
];

/** One object for each piece, so no multipart upload is ever left half done. */
export class S3Shelf implements Shelf {
  readonly name: string = "s3";
  readonly pieceBytes: number = 4 * 1024 * 1024;
  readonly #options: S3Options;
  readonly #region: string;
  readonly #bucketUrl: string;

  private constructor(options: S3Options) {
    const { bucket, region = process.env.AWS_REGION ?? "us-east-1" } = options;
    const endpoint = options.endpoint?.replace(/\/+$/, "") ?? `https://s3.${region}.amazonaws.com`;
    this.#options = options;
    this.#region = region;
    this.#bucketUrl = `${endpoint}/${encodeURIComponent(bucket)}`;
  }

  /** Tries the bucket, so that a wrong name or key stops start-up and not the first large task. */
  static async open(options: S3Options): Promise<S3Shelf> {
    const shelf = new S3Shelf(options);
    try {
      const probe = crypto.randomUUID();
      await shelf.put(probe, 0, new Uint8Array(1));
      await shelf.get(probe, 0);
      if ((await shelf.#removeListed(probe)) > 0) return shelf;
      throw new Error(
        "an object that was put is not listed, as when the endpoint names the bucket or the prefix is a relative path",
      );
    } catch (error) {
      const cause = explain((error as Error).cause ?? error);
      throw new LonghaulError(
        "STORE_UNUSABLE",
        `Cannot use the bucket ${options.bucket}: ${cause}`,
        {
          hint: "Check files.s3, and that its credentials may get, put, list and delete objects",
        },
      );
    }
  }

  async put(blobId: string, place: number, bytes: Uint8Array): Promise<void> {
    await this.#request("PUT", this.#pathOf(blobId, place), bytes);
  }

  get(blobId: string, place: number): Promise<Uint8Array | undefined> {
    return this.#request("GET", this.#pathOf(blobId, place));
  }

  async remove(blobId: string): Promise<void> {
    await this.#removeListed(blobId);
  }

  /** Says how many pieces there were. A listing finds those beyond a gap too. */
  async #removeListed(blobId: string): Promise<number> {
    let count = 0;
    const query = `?list-type=2&prefix=${encodeURIComponent(this.#keyOf(blobId, ""))}`;
    // A page may be empty and still not be the last.
    for (let from: string | undefined = ""; from !== undefined; ) {
      const listing: string = String(await this.#request("GET", query + from));
      const places = listing.match(/(?<=\/)\d+(?=<\/Key>)/g) ?? [];
      for (const place of places) await this.#request("DELETE", this.#pathOf(blobId, place));
      count += places.length;
      const token = /<NextContinuationToken>([^<]+)/.exec(listing)?.[1];
      from = token && `&continuation-token=${encodeURIComponent(token)}`;
    }
    return count;
  }

  #keyOf(blobId: string, place: number | string): string {
    return `${this.#options.prefix ?? ""}${blobId}/${place}`;
  }

  #pathOf(blobId: string, place: number | string): string {
    return `/${this.#keyOf(blobId, place).split("/").map(encodeURIComponent).join("/")}`;
  }

  /** Undefined if there is no such object. Only a refusal is final: silence or a 5xx may pass. */
  async #request(method: string, path: string, body?: Uint8Array): Promise<Uint8Array | undefined> {
    const client = new AwsClient({
      ...(await this.#credentials()),
      service: "s3",
      region: this.#region,
    });
    const url = this.#bucketUrl + path;
    const sign = (): Promise<Request> => client.sign(url, { method, body: body as BodyInit });

    const [{ ok, status }, bytes] = await exchange(sign).catch((error: Error) =>
      Promise.reject(unavailable(error.cause ?? error)),
    );
    if (ok) return bytes;

    const code = /<Code>(\w+)</.exec(bytes.toString())?.[1] ?? "";
    if (status === 404 && method !== "PUT" && code !== "NoSuchBucket") return undefined;

    const refusal = new Error(`HTTP ${status} ${code}`.trim());
    const mayPass = isPassing(status) || PASSING.includes(code);
    throw mayPass ? unavailable(refusal) : refusal;
  }

  async #credentials(): Promise<S3Credentials> {
    const { credentials } = this.#options;
    // A provider asks a service of its own, which may be away for a moment.
    if (typeof credentials === "function")
      return (async () => credentials())().catch((error) => Promise.reject(unavailable(error)));
    if (credentials) return credentials;

    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = process.env;
    if (!accessKeyId || !secretAccessKey)
      throw new Error("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set");
    return { accessKeyId, secretAccessKey, sessionToken: process.env.AWS_SESSION_TOKEN };
  }
}

/**
 * Not the signer's own `fetch`, which puts the signal on a `Request` and lets go of that: once it
 * has been collected, nothing aborts the call.
 */
async function exchange(sign: () => Promise<Request>): Promise<[Response, Buffer]> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  for (let retries = 0; ; retries++) {
    const response = await fetch(await sign(), { redirect: "manual", signal });
    const bytes = Buffer.from(await response.arrayBuffer());
    if (!isPassing(response.status) || retries === RETRIES) return [response, bytes];
    await sleep(Math.random() * RETRY_DELAY_MS * 2 ** retries);
  }
}

function isPassing(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}

function unavailable(cause: unknown): ProtocolError {
  return new ProtocolError("UNAVAILABLE", "The file store is unavailable", {
    hint: "Try again",
    cause,
  });
}
