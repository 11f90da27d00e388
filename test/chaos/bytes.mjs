import { createHash } from "node:crypto";

/** A file's content, which follows from its label and has no repeats to hide a misplaced piece. */
export const bytesOf = (label, size) =>
  createHash("shake256", { outputLength: size }).update(label).digest();

export const hashOf = (bytes) => createHash("sha256").update(bytes).digest("hex");
