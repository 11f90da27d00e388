import { extname } from "node:path";

/** Where two extensions share a type, the first is the one that a download is given. */
const MEDIA_TYPES: ReadonlyMap<string, string> = new Map([
  [".txt", "text/plain"],
  [".log", "text/plain"],
  [".md", "text/markdown"],
  [".markdown", "text/markdown"],
  [".csv", "text/csv"],
  [".tsv", "text/tab-separated-values"],
  [".html", "text/html"],
  [".htm", "text/html"],
  [".json", "application/json"],
  [".jsonl", "application/jsonl"],
  [".xml", "application/xml"],
  [".yaml", "application/yaml"],
  [".yml", "application/yaml"],
  [".pdf", "application/pdf"],
  [".zip", "application/zip"],
  [".gz", "application/gzip"],
  [".docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"],
  [".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"],
  [".pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation"],
  [".png", "image/png"],
  [".jpg", "image/jpeg"],
  [".jpeg", "image/jpeg"],
  [".gif", "image/gif"],
  [".webp", "image/webp"],
  [".svg", "image/svg+xml"],
  [".mp3", "audio/mpeg"],
  [".wav", "audio/wav"],
  [".mp4", "video/mp4"],
]);

export function mediaTypeOf(filename: string): string | undefined {
  return MEDIA_TYPES.get(extname(filename).toLowerCase());
}

export function extensionOf(mediaType: string = ""): string | undefined {
  const essence = mediaType.replace(/;.*/s, "").trim().toLowerCase();
  return [...MEDIA_TYPES].find(([, type]) => type === essence)?.[0];
}
