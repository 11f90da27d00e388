/** Counting the keys in a message's bytes, since decoding is what too many of them make slow. */

import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { type JsonLimits, tooManyValues } from "../../protocol/json.ts";
import { KeyCount, MAX_KEY_LENGTH } from "../../protocol/key-count.ts";
import type { RpcName } from "./codec.ts";

type Kind = `${RpcName} ${"request" | "response"}` | Inner;
type Inner =
  | "Task"
  | "Status"
  | "Artifact"
  | "StatusUpdate"
  | "ArtifactUpdate"
  | "Message"
  | "Part"
  | "Struct"
  | "entry"
  | "key"
  | "Value"
  | "ListValue";
type Fields = Readonly<Record<number, Inner>>;

const SEND: Fields = { 2: "Message", 4: "Struct" };
const TASK: Fields = { 3: "Status", 4: "Artifact", 5: "Message", 6: "Struct" };
const EVENT: Fields = { 1: "Task", 2: "Message", 3: "StatusUpdate", 4: "ArtifactUpdate" };

/** The numbers of the fields that lead to keys, from a2a.proto and struct.proto. */
const FIELDS: Readonly<Partial<Record<Kind, Fields>>> = {
  "SendMessage request": SEND,
  "SendStreamingMessage request": SEND,
  "CancelTask request": { 3: "Struct" },
  "SendMessage response": EVENT,
  "SendStreamingMessage response": EVENT,
  "SubscribeToTask response": EVENT,
  "GetTask response": TASK,
  "CancelTask response": TASK,
  "ListTasks response": { 1: "Task" },
  Task: TASK,
  Status: { 2: "Message" },
  Artifact: { 4: "Part", 5: "Struct" },
  StatusUpdate: { 3: "Status", 4: "Struct" },
  ArtifactUpdate: { 3: "Artifact", 6: "Struct" },
  Message: { 5: "Part", 6: "Struct" },
  Part: { 4: "Value", 5: "Struct" },
  Struct: { 1: "entry" },
  entry: { 1: "key", 2: "Value" },
  Value: { 5: "Struct", 6: "ListValue" },
  ListValue: { 1: "Value" },
};

/** At most: a member of a Struct is an entry, a key, a Value and its content. */
const FIELDS_IN_A_VALUE: number = 4;

export function requireFewKeys(root: Kind, bytes: Uint8Array, limits: JsonLimits): void {
  if (bytes.length <= Math.min(limits.jsonKeys, MAX_KEY_LENGTH)) return;
  const reader = new BinaryReader(bytes);
  const keys = new KeyCount(limits.jsonKeys);
  let fieldsLeft = limits.jsonValues * FIELDS_IN_A_VALUE;

  /** Gives the key, if it is an entry that was read. */
  function walk(kind: Kind, end: number): string {
    let layout = keys.empty;
    let key = "";
    while (reader.pos < end) {
      if (fieldsLeft-- < 0) throw tooManyValues(limits.jsonValues);
      const [number, type] = reader.tag();
      const inner = type === WireType.LengthDelimited && FIELDS[kind]?.[number];
      if (!inner) reader.skip(type, number);
      else if (inner === "key") key = reader.string();
      else if (inner === "entry") layout = keys.add(layout, walk(inner, endOfField()));
      else walk(inner, endOfField());
    }
    return key;
  }

  function endOfField(): number {
    const length = reader.uint32();
    return reader.pos + length;
  }

  walk(root, bytes.length);
}
