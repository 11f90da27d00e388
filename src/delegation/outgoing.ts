import { buffer } from "node:stream/consumers";
import { FILE_KEY } from "../protocol/extensions.ts";
import type { Part } from "../protocol/types.ts";
import type { Files } from "../tasks/files/files.ts";
import type { Patience } from "../tasks/patience.ts";

/** About what a default server takes, once it is in base64. */
const MAX_SENT_FILE_BYTES: number = 20 * 1024 * 1024;

/** Most agents cannot reach this server, so stored files go inside the message where they fit. */
export async function withFilesInside(
  { links, blobs }: Files,
  parts: readonly Part[],
  patience: Patience,
): Promise<Part[]> {
  const sent: Part[] = [];
  let room = MAX_SENT_FILE_BYTES;

  for (const part of parts) {
    const url = part.url && links.present(part.url);
    const link = links.read(url);
    const blob = link && (await blobs.find(link.blobId, patience));
    if (!blob || blob.size > room) {
      sent.push({ ...part, url });
      continue;
    }

    room -= blob.size;
    const { [FILE_KEY]: _, ...metadata } = part.metadata ?? {};
    const raw = (await buffer(blobs.read(blob, patience))).toString("base64");
    const { filename, mediaType } = part;
    sent.push({
      raw,
      filename,
      mediaType,
      metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
    });
  }
  return sent;
}
