/** Turns a question's JSON Schema into fields, and what was typed in them into the answer. */

import { invalidField } from "../../src/protocol/errors.ts";
import { roundedNumber } from "../../src/protocol/json.ts";
import { isRecord } from "../../src/protocol/spelling.ts";
import type { Metadata } from "../../src/protocol/types.ts";

export interface Field {
  /** Unique in the form. */
  name: string;
  label: string;
  isRequired: boolean;
  /** It is required but may be null, which is what a blank gives. */
  isNullable: boolean;
  schema: Metadata;
  /** `json` is for whatever has no control of its own. */
  kind: "text" | "number" | "choice" | "choices" | "group" | "json";
  choices: unknown[];
  members: [key: string, field: Field][];
}

export function fieldFor(given: unknown, label: string, isRequired = true, name = "$"): Field {
  const schema = simplified(given);
  const isNullable = isRequired && branchesOf(given).some(({ type }) => type === "null");
  const field: Field = {
    name,
    label,
    isRequired,
    isNullable,
    schema,
    kind: "json",
    choices: [],
    members: [],
  };
  if (typeof schema.title === "string") field.label = schema.title;

  const choices = choicesOf(schema);
  if (choices) return { ...field, kind: "choice", choices };
  const itemChoices = schema.type === "array" && choicesOf(simplified(schema.items));
  if (itemChoices) return { ...field, kind: "choices", choices: itemChoices };

  if (schema.type === "string") return { ...field, kind: "text" };
  if (schema.type === "number" || schema.type === "integer") return { ...field, kind: "number" };
  if (!isRecord(schema.properties)) return field;

  const required = listOf(schema.required);
  const members = Object.entries(schema.properties).map(([key, each], index): [string, Field] => [
    key,
    fieldFor(each, key, required.includes(key), `${name}.${index}`),
  ]);
  return { ...field, kind: "group", members };
}

/** Undefined for an optional field that was left alone. */
export function valueIn(form: FormData, field: Field): unknown {
  const entries = form.getAll(field.name).map(String);
  const [entry = ""] = entries;
  const blank = field.isNullable ? null : undefined;

  if (field.kind === "group") {
    if ((!field.isRequired || field.isNullable) && isUntouched(form, field)) return blank;
    return Object.fromEntries(field.members.map(([key, each]) => [key, valueIn(form, each)]));
  }
  if (field.kind === "choices") {
    // An empty list is sent where it is allowed: left out, it would become its default.
    if (!entry && Number(field.schema.minItems) > 0 && !("default" in field.schema)) return blank;
    return entries.map((index) => field.choices[Number(index)]);
  }
  if (entry.trim() === "") return blank;
  if (field.kind === "choice") return field.choices[Number(entry)];
  if (field.kind === "number") return Number(exact(entry, field.label));
  return field.kind === "json" ? typedJson(entry, field.label) : entry;
}

export function typedJson(text: string, label: string): unknown {
  const json = exact(text, label);
  try {
    return JSON.parse(json);
  } catch (error) {
    throw invalidField(label, `it is not JSON (${(error as Error).message})`);
  }
}

function exact(text: string, label: string): string {
  const rounded = roundedNumber(text);
  if (rounded) throw invalidField(label, `the number ${rounded[0].slice(0, 40)} would be rounded`);
  return text;
}

function isUntouched(form: FormData, field: Field): boolean {
  const entries = form.getAll(field.name).join();
  return entries === presetOf(field) && field.members.every(([, each]) => isUntouched(form, each));
}

/** What a field's controls hold at first. */
function presetOf({ kind, choices, schema: { default: preset } }: Field): string {
  if (preset === undefined || kind === "group") return "";
  if (kind === "choice" || kind === "choices") {
    const chosen = kind === "choice" ? [preset] : listOf(preset);
    return choices.flatMap((choice, index) => (chosen.includes(choice) ? index : [])).join();
  }
  return kind === "json" ? JSON.stringify(preset) : String(preset);
}

function branchesOf(schema: unknown): Metadata[] {
  if (!isRecord(schema)) return [];
  return [
    ...listOf(schema.anyOf ?? schema.oneOf).filter(isRecord),
    ...listOf(schema.type).map((type): Metadata => ({ type })),
  ];
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** Of several alternatives, offers the one that is not null, or else the one that takes words. */
function simplified(schema: unknown): Metadata {
  if (!isRecord(schema)) return {};
  const branches = branchesOf(schema).filter((branch) => branch.type !== "null");
  if (branches.length === 0) return schema;

  if (branches.every(choicesOf)) return { ...schema, enum: branches.flatMap(choicesOf) };
  const words = branches.find((branch) => branch.type === "string" && !choicesOf(branch));
  return { ...schema, ...(branches.length === 1 ? branches[0] : words) };
}

function choicesOf(schema: Metadata): unknown[] | undefined {
  if (Array.isArray(schema.enum)) return schema.enum;
  if ("const" in schema) return [schema.const];
  return schema.type === "boolean" ? [true, false] : undefined;
}
