/** Which files an artifact makes, and what they are called. */

import { artifactText } from "../../client/index.ts";
import type { Artifact, Part } from "../../protocol/types.ts";
import { extensionOf, mediaTypeOf } from "../media-types.ts";
import { artifactName, fileSize } from "../output/task-text.ts";
import { safeName } from "./folder.ts";

const EXTENSION: RegExp = /\.[a-z\d]*[a-z]\d*$/i;

export interface ArtifactFile {
  name: string;
  /** One text part, or the file parts to write one after another. */
  parts: Part[];
  /** It is saved by itself, but may be the next piece of the file before it. */
  mayContinue?: boolean;
}

/** `joins` takes any neighbouring bytes with the same name and type for pieces of one file. */
export function filesOf(artifact: Artifact, joins: boolean): ArtifactFile[] {
  const others = [...dataFiles(artifact), ...byteFiles(artifact, joins)];
  return [...textFiles(artifact, others.length > 0), ...others];
}

function textFiles(artifact: Artifact, hasOthers: boolean): ArtifactFile[] {
  const texts = artifact.parts.filter(({ text }) => text !== undefined);
  const groups = byFilename(texts);
  return groups.flatMap((parts) => {
    const [first, text] = [parts[0] as Part, artifactText({ ...artifact, parts })];
    // A stream may be sealed by an empty text part, which is no content.
    if (!text && !first.filename && (hasOthers || groups.length > 1)) return [];
    return { name: nameOf(artifact, first, ".txt"), parts: [{ text }] };
  });
}

function dataFiles(artifact: Artifact): ArtifactFile[] {
  return byFilename(artifact.parts.filter(({ data }) => data !== undefined)).map((parts) => {
    const [extension, indent] = parts.length === 1 ? [".json", 2] : [".jsonl", 0];
    const text = parts.map(({ data }) => `${JSON.stringify(data, null, indent)}\n`).join("");
    const name = safeName(parts[0]?.filename || artifactName(artifact));
    return { name: name.replace(/\.jsonl?$/i, "") + extension, parts: [{ text }] };
  });
}

/**
 * A2A does not tell the pieces of one file from whole files of the same name. Pieces can be joined
 * later and files cannot be parted, so they are joined unasked only if the artifact is that file.
 */
function byteFiles(artifact: Artifact, joins: boolean): ArtifactFile[] {
  const files: ArtifactFile[] = [];
  for (const part of artifact.parts.filter(({ raw, url }) => (raw ?? url) !== undefined)) {
    const last = files.at(-1)?.parts ?? [];
    const mayContinue = last[0] !== undefined && areAlike(last[0], part);
    if (mayContinue && (joins || isOneFile(artifact, part))) last.push(part);
    else files.push({ name: nameOf(artifact, part), parts: [part], mayContinue });
  }
  return files;
}

/** Text that is streamed may give its file's name in the first chunk only. */
function byFilename(parts: Part[]): Part[][] {
  const groups = new Map<string, Part[]>();
  let filename = "";
  for (const part of parts) {
    filename = part.filename || filename;
    if (!groups.has(filename)) groups.set(filename, []);
    groups.get(filename)?.push(part);
  }
  return [...groups.values()];
}

function areAlike(first: Part, next: Part): boolean {
  const areBytes = fileSize(first) !== undefined && fileSize(next) !== undefined;
  return areBytes && first.filename === next.filename && first.mediaType === next.mediaType;
}

function isOneFile(artifact: Artifact, part: Part): boolean {
  const filename = artifact.metadata?.piecesOf ?? artifactName(artifact);
  return part.filename ? part.filename === filename : hasFileName(artifact, part);
}

function nameOf(artifact: Artifact, part: Part, usualExtension: string = ""): string {
  const name = safeName(part.filename || artifactName(artifact));
  const isWhole = name.includes(".") && hasFileName(artifact, part);
  return isWhole ? name : name + (extensionOf(part.mediaType) ?? usualExtension);
}

/** "main.py" names a file though its type is unknown. A PNG's "Charts for example.com" does not. */
function hasFileName(artifact: Artifact, { filename, mediaType }: Part): boolean {
  const name = safeName(artifactName(artifact));
  if (filename || mediaTypeOf(name)) return true;
  return EXTENSION.test(name) && [undefined, ".txt", ".bin"].includes(extensionOf(mediaType));
}
