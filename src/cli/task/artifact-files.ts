/** Which files an artifact makes, and what they are called. */

import { extname } from "node:path";
import { artifactText } from "../../client/index.ts";
import type { Artifact, Part } from "../../protocol/types.ts";
import { extensionOf } from "../media-types.ts";
import { artifactName, fileSize } from "../output/task-text.ts";
import { safeName } from "./folder.ts";

export interface ArtifactFile {
  name: string;
  /** One text part, or the file parts to write one after another. */
  parts: Part[];
}

/** Its text is one file, its data another, and each of its files a third. */
export function filesOf(artifact: Artifact): ArtifactFile[] {
  const named = (part: Part, usualExtension: string = ""): ArtifactFile => {
    const name = safeName(part.filename || artifactName(artifact));
    const extension = extname(name) ? "" : (extensionOf(part.mediaType) ?? usualExtension);
    return { name: name + extension, parts: [part] };
  };

  const files: ArtifactFile[] = [];
  for (const part of artifact.parts.filter(({ raw, url }) => (raw ?? url) !== undefined)) {
    const last = files.at(-1)?.parts;
    if (last && continues(artifact, last[0] as Part, part)) last.push(part);
    else files.push(named(part));
  }

  const values = artifact.parts.filter(({ data }) => data !== undefined).map(({ data }) => data);
  if (values.length > 0) {
    const isOne = values.length === 1;
    const text = values.map((each) => `${JSON.stringify(each, null, isOne ? 2 : 0)}\n`).join("");
    files.unshift(named({ text }, isOne ? ".json" : ".jsonl"));
  }

  // A stream of data or bytes may be sealed by an empty text part, which is no content.
  const first = artifact.parts.find(({ text }) => text !== undefined);
  const text = artifactText(artifact);
  if (first && (text || files.length === 0)) files.unshift(named({ ...first, text }, ".txt"));
  return files;
}

/** Bytes that were streamed under one file's name are that file. Mere neighbours stay apart. */
function continues(artifact: Artifact, first: Part, next: Part): boolean {
  const hasFileName = Boolean(first.filename || extname(artifactName(artifact)));
  const areBytes = fileSize(first) !== undefined && fileSize(next) !== undefined;
  return (
    hasFileName &&
    areBytes &&
    first.filename === next.filename &&
    first.mediaType === next.mediaType
  );
}
