/** Counting the keys in a request's bytes, since decoding is what too many of them make slow. */

import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import type { RpcName } from "../../client/grpc/codec.ts";
import { tooManyValues } from "../../protocol/json.ts";
import { KeyCount } from "../../protocol/key-count.ts";
import type { Limits } from "../../tasks/limits.ts";

type Kind = RpcName | "Message" | "Part" | "Struct" | "entry" | "key" | "Value" | "ListValue";

/** The numbers of the fields that lead to keys, from a2a.proto and struct.proto. */
const FIELDS: Readonly<Partial<Record<Kind, Record<number, Kind>>>> = {
  SendMessage: { 2: "Message", 4: "Struct" },
  SendStreamingMessage: { 2: "Message", 4: "Struct" },
  CancelTask: { 3: "Struct" },
  Message: { 5: "Part", 6: "Struct" },
  Part: { 4: "Value", 5: "Struct" },
  Struct: { 1: "entry" },
  entry: { 1: "key", 2: "Value" },
  Value: { 5: "Struct", 6: "ListValue" },
  ListValue: { 1: "Value" },
};

/** At most: a member of a Struct is an entry, a key, a Value and its content. */
const FIELDS_IN_A_VALUE: number = 4;

export function requireFewKeys(rpc: RpcName, request: Uint8Array, limits: Limits): void {
  const reader = new BinaryReader(request);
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

  walk(rpc, request.length);
}
