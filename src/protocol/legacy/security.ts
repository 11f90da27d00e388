/** A card's security, which 0.3 writes as OpenAPI does and 1.0 as protobuf does. */

import { isRecord } from "../spelling.ts";
import type { Metadata } from "../types.ts";

/** Each 0.3 `type`, and the member that holds such a scheme in 1.0. */
const MEMBERS: ReadonlyMap<unknown, string> = new Map([
  ["apiKey", "apiKeySecurityScheme"],
  ["http", "httpAuthSecurityScheme"],
  ["oauth2", "oauth2SecurityScheme"],
  ["openIdConnect", "openIdConnectSecurityScheme"],
  ["mutualTLS", "mtlsSecurityScheme"],
]);

/** Each scheme in both spellings at once. They share no field, so each reader finds its own. */
export function writeSchemes(schemes: Record<string, Metadata>): Record<string, Metadata> {
  return mapValues(schemes, (scheme) => {
    for (const [type, member] of MEMBERS) {
      if (!isRecord(scheme[member])) continue;
      const { location, ...fields } = scheme[member];
      return { ...scheme, type, ...fields, in: location };
    }
    return scheme;
  });
}

/** A scheme that has no 0.3 `type` stays as it is. */
export function readSchemes(schemes: Record<string, Metadata>): Record<string, Metadata> {
  return mapValues(schemes, (scheme) => {
    const { type, in: location, ...fields } = Object(scheme);
    const member = MEMBERS.get(type);
    return member ? { [member]: fields[member] ?? { ...fields, location } } : scheme;
  });
}

export function writeRequirements(requirements: readonly Metadata[]): Metadata[] {
  return requirements.map(({ schemes }) =>
    mapValues(Object(schemes), (scopes: { list?: string[] }) => scopes.list ?? []),
  );
}

export function readRequirements(security: readonly unknown[]): Metadata[] {
  return security
    .filter(isRecord)
    .map((each) =>
      isRecord(each.schemes) ? each : { schemes: mapValues(each, (list) => ({ list })) },
    );
}

function mapValues<From, To>(
  record: Record<string, From>,
  map: (value: From) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));
}
