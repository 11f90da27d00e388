/** Reading parts and messages. */

import { z } from "zod";
import { base64, metadata, optionalId, requiredId, role, strings, wireObject } from "./spelling.ts";
import type { Message, Part } from "./types.ts";

export const part: z.ZodType<Part> = wireObject({
  text: z.string().optional(),
  raw: base64.optional(),
  url: z.string().min(1, "must not be empty").optional(),
  data: z.unknown().optional(),
  filename: z.string().optional(),
  mediaType: z.string().optional(),
  metadata: metadata.optional(),
}).transform((fields, context): Part => {
  const others = [fields.text, fields.raw, fields.url].filter(
    (value) => value !== undefined,
  ).length;
  // Beside other content, a null `data` only means that there is none.
  if (others > 0 && fields.data === null) delete fields.data;

  if (others + (fields.data === undefined ? 0 : 1) !== 1) {
    context.addIssue("must hold exactly one of text, raw, url and data");
  }
  return fields;
});

/** A message with at most `maxParts` parts. The count is checked before any part is read. */
export function message(maxParts: number): z.ZodType<Message> {
  return wireObject({
    messageId: requiredId,
    role,
    parts: z
      .custom<unknown[]>(Array.isArray, "must be a list of parts")
      .refine((parts) => parts.length > 0, "must hold at least one part")
      .refine((parts) => parts.length <= maxParts, `holds more than the limit of ${maxParts} parts`)
      .pipe(z.array(part)),
    contextId: optionalId,
    taskId: optionalId,
    metadata: metadata.optional(),
    extensions: strings.optional(),
    referenceTaskIds: strings.optional(),
  });
}

/** The text parts, one to a line. */
export function textOf(parts: readonly Part[]): string {
  return parts.flatMap((each) => each.text ?? []).join("\n");
}
