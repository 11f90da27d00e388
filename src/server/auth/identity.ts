/** From what a scheme says of a caller to whom the server takes them for. */

import { z } from "zod";
import { tenantName } from "../../protocol/requests.ts";
import { requiredId } from "../../protocol/spelling.ts";
import { type Caller, ownerOf, type Principal } from "../../tasks/caller.ts";
import { exceeds } from "../../tasks/limits.ts";
import type { Identity, Scheme } from "./scheme.ts";

/** An owner is part of the rows of indexes, which PostgreSQL holds to 2,704 bytes. */
const MAX_OWNER_BYTES: number = 1800;

const EXPIRY_FORM: string = "a Date, or milliseconds since the epoch and not seconds";

/** In seconds, the years 2001 to 2286. In milliseconds, a few months of 1970. */
const SECONDS: readonly [number, number] = [1e9, 1e10];

export const expiry: z.ZodType<number> = z.preprocess(
  (given) => (given instanceof Date ? given.getTime() : given),
  z
    .union([z.number(), z.literal(Infinity)], `Use ${EXPIRY_FORM}`)
    .refine((at) => at < SECONDS[0] || at >= SECONDS[1], `Use ${EXPIRY_FORM}`),
);

/** A null is taken as absent, since callers often come straight from a database. */
export function principalOf(identity: Identity, { name, realm }: Scheme): Principal {
  const { id, tenant, expiresAt, ...claims } = identity;
  const caller = {
    id: checked(requiredId, asText(id), "id must be printable text"),
    ...claims,
  } as Caller;
  if ((tenant ?? undefined) !== undefined)
    caller.tenant = checked(tenantName, asText(tenant), "tenant must be short and printable text");
  if (name) caller.scheme = name;

  const owner = ownerOf(caller, realm);
  if (exceeds(owner, MAX_OWNER_BYTES))
    throw broken(`id, with its scheme and tenant, must fit in ${MAX_OWNER_BYTES} bytes`);

  return {
    caller,
    owner,
    isStranger: false,
    expiresAt: checked(
      expiry.optional(),
      expiresAt ?? undefined,
      `expiresAt must be ${EXPIRY_FORM}`,
    ),
  };
}

/** Some issuers number their users and tenants. */
export function asText(claim: unknown): unknown {
  return Number.isSafeInteger(claim) ? String(claim) : claim;
}

function checked<T>(schema: z.ZodType<T>, value: unknown, rule: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw broken(rule);
}

function broken(rule: string): TypeError {
  return new TypeError(`authenticate must return undefined or a caller, whose ${rule}`);
}
