/** Nearly every event of a stream is one piece of text, which can be respelled without parsing it. */

import { closingQuote } from "../json.ts";
import type { Dialect } from "./version.ts";

/** Up to the first part's first field, past fields that hold plain text. */
const OPENING: RegExp =
  /^\{"artifactUpdate":\{((?:"\w+":"[^"\\]*",)*"artifact":\{(?:"\w+":"[^"\\]*",)*"parts":\[\{)"text":"/;

/** The JSON of what `writeEvent` would give. Undefined unless the event's one part is bare text. */
export function writeTextChunk(json: string, dialect: Dialect): string | undefined {
  const [opening, fields] = OPENING.exec(json) ?? [];
  if (!opening || !json.startsWith('"}]', closingQuote(json, opening.length - 1))) return undefined;
  if (dialect === "proto") return json;
  return `{"kind":"artifact-update",${fields}"kind":"text","text":"${json.slice(opening.length, -1)}`;
}
