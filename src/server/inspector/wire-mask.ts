/** Masking a body as it went over the wire, where it may be cut short, or not be JSON at all. */

import { type Mask, NO_TAIL } from "../../delegation/mask.ts";

const ESCAPE: RegExp = /\\(?:u[\da-fA-F]{4}|["\\/])/g;
/** A part's text or bytes, as far as it is whole. A2A 0.3 has other names for `raw`. */
const CONTENT: RegExp =
  /("(text|raw|bytes|fileWithBytes)"\s*:\s*")((?:[ !#-[\]-\uffff]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*)/g;
const ARTIFACT_ID: RegExp = /"artifact_?id"\s*:\s*"([^"]*)"/i;
const EVENT_END: RegExp = /(?<=\n\r?\n)/;

/** A body that holds no secret is given back as it is. */
export function maskedBody(mask: Mask, body: string): string {
  if (mask.isEmpty) return body;
  // JSON can escape any character, and a secret is looked for in one spelling.
  const plain = body.replace(ESCAPE, (each) => escaped(unescaped(each)));
  const masked = mask.text(withMaskedContent(mask, plain));
  return masked === plain ? body : masked;
}

/** A secret may be in base64, or be split between an artifact's parts and chunks. */
function withMaskedContent(mask: Mask, body: string): string {
  const said = new Map<string, string[]>();
  mapContent(body, (artifactId, content) => {
    const pieces = said.get(artifactId) ?? [];
    pieces.push(content);
    said.set(artifactId, pieces);
    return content;
  });

  for (const [artifactId, pieces] of said)
    said.set(artifactId, mask.after(NO_TAIL, pieces, false).pieces.slice(1).reverse());
  return mapContent(body, (artifactId) => said.get(artifactId)?.pop() as string);
}

/** Bytes are given one to a character. The id is empty for an event that has no artifact. */
function mapContent(body: string, map: (artifactId: string, content: string) => string): string {
  const inEvent = (event: string): string => {
    const [, artifactId = ""] = ARTIFACT_ID.exec(event) ?? [];
    return event.replace(CONTENT, (whole, opening: string, field: string, json: string) => {
      const isText = field === "text";
      const content = isText ? unescaped(json) : Buffer.from(json, "base64").toString("latin1");
      const mapped = map(artifactId, content);
      if (mapped === content) return whole;
      return (
        opening + (isText ? escaped(mapped) : Buffer.from(mapped, "latin1").toString("base64"))
      );
    });
  };
  return body.split(EVENT_END).map(inEvent).join("");
}

function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

function unescaped(json: string): string {
  return JSON.parse(`"${json}"`) as string;
}
