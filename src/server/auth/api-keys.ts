import { hash } from "node:crypto";
import { z } from "zod";
import { check } from "../../agent/options.ts";
import { tenantName } from "../../protocol/requests.ts";
import { requiredId } from "../../protocol/spelling.ts";
import { expiry } from "./identity.ts";
import { bearerToken, type Identity, type Scheme, schemeName } from "./scheme.ts";

/** A key, and the caller that it stands for. Several keys may have one `id`. */
export interface ApiKey extends Identity {
  id: string;
  tenant?: string;
  key?: string;
  /** The key's SHA-256 in hex, in place of the key. */
  sha256?: string;
}

export interface ApiKeysOptions {
  keys: ApiKey[];
  /** Default `X-API-Key`. With `Authorization`, a key is sent as a bearer token. */
  header?: string;
  /** Default `apiKey`. Tasks belong to an id under this name. */
  name?: string;
}

/** Failed tries are not limited, so a shorter one could be guessed. */
const SHORTEST_KEY: number = 16;

/** Any other field is the caller's own, so a misspelling of these would quietly drop a check. */
const LOOKALIKES: Readonly<Record<string, RegExp>> = {
  expiresAt: /^(exp$|expir|valid.?(to|until))/i,
  tenant: /^ten+[ae]nt/i,
  scopes: /^scope/i,
};

const apiKey: z.ZodType<ApiKey> = z
  .looseObject(
    {
      id: requiredId,
      // One that was read from a file ends in a line break, which no header can.
      key: z
        .string()
        .trim()
        .min(SHORTEST_KEY, `Use at least ${SHORTEST_KEY} characters, as from openssl rand -hex 32`)
        .regex(/^[ -~]+$/, "Use printable ASCII")
        .optional(),
      sha256: z.hash("sha256", { error: "Use 64 hex digits" }).toLowerCase().optional(),
      // One that is written but undefined, as from an unset variable, would drop a check.
      tenant: tenantName.exactOptional(),
      expiresAt: expiry.exactOptional(),
      scopes: z.array(z.string()).optional(),
    },
    "Say whose key it is: { id, key }",
  )
  .refine(({ key, sha256 }) => !key !== !sha256, {
    error: "Give either key or sha256. Is an environment variable unset?",
  })
  .superRefine((entry, context) => {
    for (const [name, lookalike] of Object.entries(LOOKALIKES)) {
      const typed = Object.keys(entry).find((field) => field !== name && lookalike.test(field));
      if (typed && !(name in entry))
        context.addIssue(`The field "${typed}" would have no effect. Did you mean "${name}"?`);
    }
  });

const apiKeysOptions: z.ZodType<Required<ApiKeysOptions>> = z.strictObject({
  keys: z
    .array(apiKey)
    .min(1, "Give at least one key")
    .refine((keys) => new Set(keys.map(digestOf)).size === keys.length, "A key is given twice"),
  header: z
    .string()
    .regex(/^[\w-]+$/, "Use the name of a header")
    .default("X-API-Key"),
  name: schemeName.default("apiKey"),
});

/**
 * Admits the holders of these keys.
 *
 * @example
 * serve({ agents, authenticate: apiKeys({ keys: [{ id: "billing", key: process.env.BILLING_KEY }] }) });
 */
export function apiKeys(options: ApiKeysOptions): Scheme {
  const { keys, header, name } = check(apiKeysOptions, options, "apiKeys");
  const field = header.toLowerCase();
  const isBearer = field === "authorization";
  // Found by hash, so the time that a look-up takes says nothing of any key.
  const callers = new Map(keys.map((entry) => [digestOf(entry), callerOf(entry)]));

  return {
    name,
    realm: name,
    declaration: isBearer
      ? { httpAuthSecurityScheme: { scheme: "Bearer" } }
      : { apiKeySecurityScheme: { location: "header", name: header } },
    challenge: isBearer ? "Bearer" : `ApiKey header="${header}"`,

    async open() {
      return ({ headers }) => {
        const key = isBearer ? bearerToken(headers) : headers[field];
        return typeof key === "string" ? callers.get(hash("sha256", key)) : undefined;
      };
    },
  };
}

function digestOf({ key = "", sha256 }: ApiKey): string {
  return sha256 ?? hash("sha256", key);
}

function callerOf({ key: _key, sha256: _sha256, ...caller }: ApiKey): Identity {
  return caller;
}
