import { Readable } from "node:stream";
import contentDisposition from "content-disposition";
import type { FastifyInstance } from "fastify";
import parseRange from "range-parser";
import { ProtocolError } from "../../protocol/errors.ts";
import type { Part } from "../../protocol/types.ts";
import type { Files } from "../../tasks/files/files.ts";
import { FILES_PATH } from "../../tasks/files/links.ts";
import type { Occupancy } from "../auth/occupancy.ts";
import { inTurn } from "../auth/unsent.ts";
import { closingOf, turnOf } from "./pipelining.ts";

const MEDIA_TYPE: RegExp = /^[\w.+-]+\/[\w.+-]+(;[ -~]*)?$/;

/** Serves large files. The signature in the link is the only proof that is asked for. */
export function routeFiles(
  app: FastifyInstance,
  { links, blobs }: Files,
  occupancy: Occupancy,
): void {
  app.route<{ Params: { id: string }; Querystring: Record<string, string> }>({
    method: ["GET", "HEAD"],
    url: `${FILES_PATH}/:id`,
    async handler({ method, params, query, headers, socket }, reply) {
      const link = links.read(
        `${FILES_PATH}/${params.id}?expires=${query.expires}&signature=${query.signature}`,
      );
      if (!link || link.isExpired) {
        throw new ProtocolError("FORBIDDEN", `The link ${link ? "has expired" : "is not valid"}`, {
          hint: "Read the task again for a new one",
        });
      }

      const blob = await blobs.find(link.blobId);
      const { filename, mediaType = "" } = JSON.parse(blob.label) as Part;
      const etag = `"${blob.sha256}"`;
      reply.headers({
        etag,
        "repr-digest": `sha-256=:${Buffer.from(blob.sha256, "hex").toString("base64")}:`,
        "accept-ranges": "bytes",
        "cache-control": "private, no-transform",
        // The content is a caller's or an agent's, so no browser may run it on this origin.
        "content-disposition": contentDisposition(
          filename?.slice(-255).toWellFormed() || undefined,
        ),
        "content-security-policy": "sandbox; default-src 'none'",
        "x-content-type-options": "nosniff",
      });
      if (headers["if-none-match"]?.includes(etag)) return reply.code(304).send();

      const isRanged =
        headers.range?.startsWith("bytes=") && (headers["if-range"] ?? etag) === etag;
      const ranges = isRanged
        ? parseRange(blob.size, headers.range as string, { combine: true })
        : -2;
      if (ranges === -1)
        return reply.code(416).header("content-range", `bytes */${blob.size}`).send();

      // Several ranges, or a malformed one, may be answered with the whole (RFC 9110 §14.2).
      const range = ranges !== -2 && ranges.length === 1 ? ranges[0] : undefined;
      const { start, end } = range ?? { start: 0, end: blob.size - 1 };
      if (range) reply.code(206).header("content-range", `bytes ${start}-${end}/${blob.size}`);

      const size = end - start + 1;
      const outlet = { onClose: closingOf(reply.raw), turn: turnOf(reply.raw) };
      const hold = occupancy.holdAt({ headers, address: socket.remoteAddress }, outlet);
      const pieces =
        method === "HEAD"
          ? []
          : inTurn(blobs.read(blob, undefined, start, end), size, blob.pieceBytes, hold);
      return reply
        .type(MEDIA_TYPE.test(mediaType) ? mediaType : "application/octet-stream")
        .header("content-length", size)
        .send(Readable.from(pieces, { objectMode: false }));
    },
  });
}
