import { createHash } from "node:crypto";

export const MiB = 1024 * 1024;

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

export async function download(url, init) {
  return Buffer.from(await (await fetch(url, init)).arrayBuffer());
}
