/** `--bearer`, `--api-key` and `--svc-param`, as the client's credentials (§12.1). */

import type { AgentCard } from "../../protocol/card.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { ConnectionFlags } from "./flags.ts";

/**
 * Stands for a key that belongs in the query. It travels as a header until the request is sent,
 * so that the client alone decides which origins get it.
 */
const QUERY_KEY: string = "longhaul-query-key";

export function serviceParams({ svcParam = [] }: ConnectionFlags): [string, string][] {
  return svcParam.map((param) => param.split(/:(.*)/s, 2) as [string, string]);
}

export function secretsOf(flags: ConnectionFlags): (string | undefined)[] {
  const values = Object.values(privateParams(flags)).map(withoutScheme);
  return [flags.bearer && withoutScheme(flags.bearer), flags.apiKey, ...values];
}

/** There is no telling which service parameters are secret, so they all go where credentials do. */
export function credentialHeaders(
  flags: ConnectionFlags,
  card?: AgentCard,
): Record<string, string> {
  const headers = privateParams(flags);
  if (flags.bearer) headers.authorization = `Bearer ${withoutScheme(flags.bearer)}`;
  if (!flags.apiKey) return headers;

  const { location, name } = apiKeyScheme(card);
  if (location === "query") {
    headers[QUERY_KEY] = `${new URLSearchParams({ [name]: flags.apiKey })}`;
  } else if (location === "cookie") {
    headers.cookie = [headers.cookie, `${name}=${flags.apiKey}`].filter(Boolean).join("; ");
  } else {
    headers[name.toLowerCase()] = flags.apiKey;
  }
  return headers;
}

/** gRPC has no query, so there the key's `place` is the metadata. */
export function moveQueryKey(headers: Headers, place: URLSearchParams | Headers): void {
  for (const [name, key] of new URLSearchParams(headers.get(QUERY_KEY) ?? "")) {
    place.set(name, key);
  }
  headers.delete(QUERY_KEY);
}

/** The flag that the card's schemes call for. */
export function credentialFlag(card: AgentCard | undefined): string {
  const schemes = Object.values(card?.securitySchemes ?? {});
  const keys = schemes.filter((scheme) => asApiKey(scheme)).length;
  const bearer = "--bearer TOKEN (or A2ACLI_BEARER)";
  const apiKey = "--api-key KEY (or A2ACLI_API_KEY)";
  if (schemes.length > 0 && keys === schemes.length) return apiKey;
  return schemes.length > 0 && keys === 0 ? bearer : `${bearer} or ${apiKey}`;
}

function privateParams(flags: ConnectionFlags): Record<string, string> {
  const params = new Map<string, string>();
  for (const [name, value] of serviceParams(flags)) {
    if (/^a2a-(version|extensions)$/.test(name)) continue;
    params.set(name, params.has(name) ? `${params.get(name)}, ${value}` : value);
  }
  return Object.fromEntries(params);
}

function withoutScheme(value: string): string {
  return value.replace(/^(bearer|basic)\s+/i, "");
}

function apiKeyScheme(card: AgentCard | undefined): { location: string; name: string } {
  const declared = Object.values(card?.securitySchemes ?? {}).flatMap(
    (each) => asApiKey(each) ?? [],
  );
  return declared[0] ?? { location: "header", name: "x-api-key" };
}

/** Many cards spell a scheme as OpenAPI does. */
function asApiKey(scheme: unknown): { location: string; name: string } | undefined {
  if (!isRecord(scheme)) return undefined;
  const fields = scheme.apiKeySecurityScheme ?? (scheme.type === "apiKey" && scheme);
  if (!isRecord(fields) || typeof fields.name !== "string") return undefined;
  return { location: `${fields.location ?? fields.in}`.toLowerCase(), name: fields.name };
}
