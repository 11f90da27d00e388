/** Parts, to and from A2A 0.3. */

import { isRecord } from "../spelling.ts";
import type { Metadata, Part } from "../types.ts";
import type { Dialect } from "./version.ts";

/** In 0.3, data is always an object. The official SDKs box any other value, and mark it so. */
const BOXED: string = "data_part_compat";

/** Only a file has a name and a media type in 0.3. */
export function writePart(part: Part, dialect: Dialect): Metadata {
  const { text, raw, url, data, filename: name, mediaType: mimeType, metadata } = part;
  const isProto = dialect === "proto";
  if (text !== undefined) return { kind: isProto ? undefined : "text", text, metadata };

  if (raw !== undefined || url !== undefined) {
    return isProto
      ? { file: { fileWithBytes: raw, fileWithUri: url, name, mimeType }, metadata }
      : { kind: "file", file: { bytes: raw, uri: url, name, mimeType }, metadata };
  }

  const fields = isRecord(data)
    ? { data, metadata }
    : { data: { value: data }, metadata: { ...metadata, [BOXED]: true } };
  return isProto ? { ...fields, data: { data: fields.data } } : { kind: "data", ...fields };
}

/** Renames, and checks nothing: what is wrong is left for the 1.0 schema to find. */
export function readPart(input: unknown, dialect: Dialect): unknown {
  if (!isRecord(input)) return input;
  const { kind, file, ...part } = input;
  if (isRecord(file)) return { ...part, ...readFile(file) };

  // Some SDKs send the schema's parts over HTTP+JSON too. Those have a kind.
  if (dialect === "proto" && !kind && isOnly("data", part.data)) part.data = part.data.data;
  if (!isRecord(part.metadata) || part.metadata[BOXED] !== true || !isOnly("value", part.data))
    return part;

  const { [BOXED]: _, ...others } = part.metadata;
  const metadata = Object.keys(others).length > 0 ? others : undefined;
  return { ...part, data: part.data.value, metadata };
}

/** Protobuf writes an absent string as "". Empty bytes are an empty file. */
function readFile(file: Metadata): Metadata {
  const url = (file.uri ?? file.fileWithUri ?? file.file_with_uri) || undefined;
  const raw = file.bytes ?? file.fileWithBytes ?? file.file_with_bytes;
  return {
    raw: url ? raw || undefined : raw,
    url,
    filename: file.name || undefined,
    mediaType: (file.mimeType ?? file.mime_type) || undefined,
  };
}

function isOnly(key: string, value: unknown): value is Metadata {
  return isRecord(value) && key in value && Object.keys(value).length === 1;
}
