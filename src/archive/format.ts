/**
 * An export is JSON, one object to a line: a header; for each table, a line that names its columns
 * and one for each row; and a trailer with the counts.
 */

import { crc32 } from "node:zlib";
import { z } from "zod";

export const VERSION: number = 1;

export interface Header {
  longhaul: "export";
  version: number;
  storeFormat: number;
  /** The salt and fingerprint of the key, so that a wrong one is found before any work is done. */
  keyRecord: string | null;
  exportedAt: string;
}

export type Entry =
  { row: unknown[] } | { table: string; columns: string[] } | { counts: Record<string, number> };

export const headerSchema: z.ZodType<Header> = z.object({
  longhaul: z.literal("export"),
  version: z.number(),
  storeFormat: z.number(),
  keyRecord: z.string().nullable(),
  exportedAt: z.string(),
});

export const entrySchema: z.ZodType<Entry> = z.union([
  z.object({ row: z.custom<unknown[]>(Array.isArray) }),
  z.object({ table: z.string(), columns: z.array(z.string()) }),
  z.object({ counts: z.record(z.string(), z.number()) }),
]);

const ENDING_LENGTH: number = ',"crc":"01234567"}'.length;

/**
 * Every line ends with the checksum of the file so far. One at the end alone would say that a
 * file is damaged, but not where.
 */
export class Checksum {
  #crc: number = 0;

  lineOf(entry: Header | Entry): string {
    const body = JSON.stringify(entry).slice(0, -1);
    return `${body}${this.#endingOf(body)}\n`;
  }

  accepts(line: string): boolean {
    return line.endsWith(this.#endingOf(line.slice(0, -ENDING_LENGTH)));
  }

  #endingOf(body: string): string {
    this.#crc = crc32(body, this.#crc);
    return `,"crc":"${this.#crc.toString(16).padStart(8, "0")}"}`;
  }
}
