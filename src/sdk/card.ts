/** Reading a card in the SDK's shape, where an absent value may be "" or []. */

import { z } from "zod";
import { type Agent, addressOf, type Engine } from "../agent/define.ts";
import { isRecord } from "../protocol/spelling.ts";
import { names, optionalMetadata, optionalText } from "./events.ts";

/** Its interfaces, capabilities, security schemes and signatures are the server's to state. */
export interface Described extends Pick<Engine, "card" | "needsAuth"> {
  fields: Omit<Agent, "run">;
}

const skill: z.ZodType<NonNullable<Agent["skills"]>[number]> = z.object({
  id: z.string(),
  name: z.string(),
  description: z.string().default(""),
  tags: z.array(z.string()).default([]),
  examples: names,
  inputModes: names,
  outputModes: names,
});

const extension: z.ZodType<NonNullable<Agent["extensions"]>[number]> = z.object({
  uri: z.string(),
  description: optionalText,
  required: z.boolean().optional(),
  params: optionalMetadata,
});

export const sdkCard: z.ZodType<Described> = z
  .object({
    name: z.string().min(1),
    description: optionalText,
    version: optionalText,
    provider: z.object({ organization: z.string().default(""), url: optionalText }).nullish(),
    documentationUrl: optionalText,
    iconUrl: optionalText,
    capabilities: z.object({ extensions: z.array(extension).optional() }).nullish(),
    defaultInputModes: names,
    defaultOutputModes: names,
    skills: z.array(skill).optional(),
    securityRequirements: z.array(z.looseObject({})).default([]),
  })
  .transform(
    ({ name, provider, capabilities, defaultInputModes, securityRequirements, ...rest }) => ({
      fields: {
        ...rest,
        name: addressOf(name),
        description: rest.description ?? name,
        provider: provider?.url ? { ...provider, url: provider.url } : undefined,
        extensions: capabilities?.extensions,
      },
      // The SDK does not hold callers to the input modes, and many cards list "text" as one.
      card: defaultInputModes ? { name, defaultInputModes } : { name },
      // Requirements are alternatives, and an empty one lets anybody in.
      needsAuth:
        securityRequirements.length > 0 &&
        securityRequirements.every(
          ({ schemes }) => isRecord(schemes) && Object.keys(schemes).length > 0,
        ),
    }),
  );
