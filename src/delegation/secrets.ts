/** Which of the values that an agent is sent are secrets, and how it might write them back. */

import { unescape as unescaped } from "node:querystring";
import { spellingsOf } from "../agent/credential.ts";
import type { Credentials } from "../client/options.ts";
import type { Message } from "../protocol/types.ts";

/** Text to look for. Its `lead`, such as "Bearer ", only shows that what follows is the secret. */
export interface Spelling {
  text: string;
  lead: number;
}

const NAMES_A_SECRET: RegExp =
  /auth(?!or(?!i[sz]))|cookie|credential|key(?!word)|pass|pwd|secret|sess|(?<!\bas|\bde)sig|token/i;
const NAMES_A_THING: RegExp =
  /(account|agent|customer|email|locale|model|name|org|organi[sz]ation|project|region|tenant|type|user|version|workspace|zone)$/i;
const WORD_OR_NUMBER: RegExp = /^([A-Z]?[a-z]+|[A-Z]+|\d+)$/;
const SHORTEST_SECRET: number = 8;
/** From this length, no value is in honest content by chance, though it may be there by right. */
const LONG: number = 16;
/** A caller chooses its answer, and each secret in it is looked for in all that the child says. */
const LONGEST_ANSWER: number = 8192;
const MAX_TOKENS: number = 20;

export function keyOf({ text, lead }: Spelling): string {
  return `${lead} ${text}`;
}

export function secretsOfAddress({ username, password, searchParams, search }: URL): Spelling[] {
  const basic = `Basic ${Buffer.from(unescaped(`${username}:${password}`)).toString("base64")}`;
  // Both as it is sent and as it is read: a key may be escaped in any way, and hold a "+".
  const query = [...searchParams, ...pairsIn(search.slice(1), "&")];
  return [
    ...(username || password ? secretsOfCredentials(basic) : []),
    ...query.flatMap(([name, value]) => secretsOf(name, value)),
  ];
}

export function secretsOfCredentials(credentials: Credentials | undefined = {}): Spelling[] {
  if (typeof credentials !== "string")
    return Object.entries(credentials).flatMap(([name, value]) => secretsOfHeader(name, value));
  const value = credentials.trim();
  return secretsOfHeader("authorization", value.includes(" ") ? value : `Bearer ${value}`);
}

/**
 * An answer to a request for authorization. One in words is secret only where it looks like a token,
 * and does not repeat what was said in the `open`, such as the id of what is being approved.
 */
export function secretsOfAnswer(
  form: "credential" | "message",
  secret: string,
  open: string = "",
): Spelling[] {
  if (form === "credential") return secretsOfCredentials(secret.slice(0, LONGEST_ANSWER));
  const said = (JSON.parse(secret) as Message).parts.map(
    ({ text, data }) => text ?? JSON.stringify(data),
  );
  return secretsInWords(said.join(" "), open);
}

export function secretsInWords(said: string, open: string = ""): Spelling[] {
  const words = said.slice(0, LONGEST_ANSWER).match(/[\w+/~-][\w+/~.-]{14,}[\w+/~-]/g) ?? [];
  return words
    .filter((word) => /\d/.test(word) && looksRandom(word))
    .slice(0, MAX_TOKENS)
    .filter((word) => !open.includes(word))
    .flatMap((word) => spelt("", word));
}

function secretsOfHeader(name: string, given: string): Spelling[] {
  const value = `${given}`.trim();
  if (/^cookie$/i.test(name))
    return pairsIn(value, ";").flatMap(([key, each]) => secretsOf(key, each, true));

  const [, scheme, token = ""] = /^([\w-]+ +)(.+)$/s.exec(value) ?? [];
  if (!scheme || !NAMES_A_SECRET.test(name) || NAMES_A_THING.test(name))
    return secretsOf(name, scheme && looksRandom(token) ? token : value);

  // The token of a Basic login spells its user and password.
  const login = /^basic /i.test(scheme) ? Buffer.from(token, "base64").toString() : undefined;
  const [, user = "", password = ""] = /^(.*?):(.*)$/s.exec(login ?? "") ?? [];
  const inner = login === undefined ? pairsIn(token, ",") : [["password", password || user]];
  return [
    ...spelt(isDistinct(token) ? "" : scheme, token),
    ...(password ? spelt(`${user}:`, password) : []),
    ...inner.slice(0, MAX_TOKENS).flatMap(([key = "", each = ""]) => secretsOf(key, each)),
  ];
}

/** A weak one, such as "admin", could be honest content. So it is known only beside its name. */
function secretsOf(
  name: string,
  value: string,
  isSecret: boolean = NAMES_A_SECRET.test(name),
): Spelling[] {
  const isThing = NAMES_A_THING.test(name) || (!isSecret && /id$/i.test(name));
  // A name that says both, or neither, leaves it to the value.
  if (isSecret === isThing) return looksRandom(value) ? spelt("", value) : [];
  if (isThing) return [];
  if (isDistinct(value)) return spelt("", value);

  const lower = name.toLowerCase();
  const names = new Set([name, lower, lower.replace(/\b[a-z]/g, (first) => first.toUpperCase())]);
  const leads = [...names].flatMap((each) =>
    ["=", ": ", '":"', '": "', "': '"].map((joint) => each + joint),
  );
  return leads.flatMap((lead) => spelt(lead, value));
}

/** Unlike a media type, a slug or an email address, whose letters make words. */
function looksRandom(value: string): boolean {
  if (value.length < LONG || /^[\w.+-]+@[\w.-]+$/.test(value)) return false;
  const hasLongRun = /(?=[a-z]{0,11}\d)[a-z\d]{12}/i.test(value);
  const changes = value.match(/\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z])/g) ?? [];
  return hasLongRun || changes.length >= 4;
}

function isDistinct(value: string): boolean {
  return value.length >= (WORD_OR_NUMBER.test(value) ? LONG : SHORTEST_SECRET);
}

/** The last spelling is for files, whose bytes are read one to a character. */
function spelt(lead: string, secret: string): Spelling[] {
  if (!secret) return [];
  const texts = new Set([...spellingsOf(secret), Buffer.from(secret).toString("latin1")]);
  return [...texts].map((text) => ({ text: lead + text, lead: lead.length }));
}

function pairsIn(text: string, separator: string): [string, string][] {
  return text.split(separator).map((pair) => {
    // A query may be a key and nothing else.
    const [, name = "", value = ""] = /^(?:([^=]*)=)?"?(.*?)"?$/s.exec(pair.trim()) ?? [];
    return [name, value];
  });
}
