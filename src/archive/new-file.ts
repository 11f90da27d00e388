import { randomBytes } from "node:crypto";
import { lstatSync } from "node:fs";
import { type FileHandle, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { LonghaulError } from "../protocol/errors.ts";

/**
 * Makes a file that only its owner can read. It is filled under another name, and gets this one
 * once it is whole and on disk.
 */
export async function createFile<T>(
  path: string,
  fill: (file: FileHandle, draft: string) => Promise<T>,
): Promise<T> {
  const draft = resolve(`${path}.${randomBytes(4).toString("hex")}.partial`);
  let file: FileHandle | undefined;
  try {
    refuseExisting(path);
    await mkdir(dirname(draft), { recursive: true, mode: 0o700 });
    file = await open(draft, "wx", 0o600);
    const result = await fill(file, draft);
    await file.sync();
    await file.close();

    // Not a hard link, which would refuse by itself: many backup volumes have none.
    refuseExisting(path);
    await rename(draft, path);
    await syncFolder(dirname(draft));
    return result;
  } catch (error) {
    await file?.close();
    if (file) await rm(draft, { force: true });
    throw cannotWrite(path, error);
  }
}

export function createKeyFile(path: string, secret: string): Promise<void> {
  return createFile(path, (file) => file.writeFile(`${secret}\n`));
}

export function refuseExisting(path: string): void {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (found?.isDirectory() || /[/\\]$/.test(path)) {
    throw new LonghaulError("CANNOT_WRITE", `${path} is a folder`, { hint: "Name a file in it" });
  }
  if (!found) return;
  throw new LonghaulError("FILE_EXISTS", `${path} already exists`, {
    hint: "Choose another name, or move it away first",
  });
}

export function cannotWrite(name: string, error: unknown): LonghaulError {
  if (error instanceof LonghaulError) return error;
  return new LonghaulError("CANNOT_WRITE", `Cannot write ${name}: ${(error as Error).message}`, {
    cause: error,
  });
}

/** A new name survives a power cut only once its folder is on disk. Windows has no such call. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}
