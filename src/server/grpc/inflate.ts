import type { Readable } from "node:stream";
import { createUnzip } from "node:zlib";
import { ProtocolError } from "../../protocol/errors.ts";
import { type Limits, nameLimit } from "../../tasks/limits.ts";

/** The encodings that the library tells callers they may use. */
export const COMPRESSIONS: readonly string[] = ["gzip", "deflate"];

/** Counts a body against the room for those that are arriving, and fails if there is none. */
export type Meter = (body: Readable) => Readable;

/** What comes out counts as a body that is arriving, and is given up as soon as it is too large. */
export async function inflate(message: Buffer, meter: Meter, limits: Limits): Promise<Buffer> {
  const inflater = createUnzip().end(message);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of meter(inflater)) {
      if ((size += chunk.length) > limits.requestBytes) {
        const limit = nameLimit(limits, "requestBytes");
        throw new ProtocolError("TOO_LARGE", `The request inflates to more than ${limit}`);
      }
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    if (error instanceof ProtocolError) throw error;
    throw new ProtocolError("PARSE_ERROR", "The request is not valid gzip or deflate");
  } finally {
    inflater.destroy();
  }
}
