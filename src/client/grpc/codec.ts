/** A2A's JSON as protobuf and back, on the official SDK's codecs. The server uses it too. */

import { randomBytes } from "node:crypto";
import * as sdk from "@a2a-js/sdk";
import { A2AService } from "@a2a-js/sdk/server/grpc";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import type { MethodDefinition } from "@grpc/grpc-js";
import { tooManyValues } from "../../protocol/json.ts";
import type { Metadata } from "../../protocol/types.ts";
import type { StreamMethod, UnaryMethod } from "../transport.ts";

export type RpcName = UnaryMethod | StreamMethod;

export interface Codec {
  encode(json: string): Buffer;
  /** As `encode` of the value's JSON once `rewrite` has seen it, which is made only if need be. */
  encodeValue(value: object, rewrite: (text: string) => string): Buffer;
  /** Gives up on a message that must hold more than `maxValues`. One that passes may still do so. */
  decode(bytes: Uint8Array, maxValues?: number): Metadata;
}

export interface Rpc {
  name: RpcName;
  path: string;
  isStream: boolean;
  request: Codec;
  response: Codec;
}

interface Shape {
  fromJSON(json: unknown): object;
  toJSON(message: never): unknown;
}

const EMPTY: Shape = { fromJSON: () => ({}), toJSON: () => ({}) };

const SHAPES: Readonly<Record<RpcName, [request: Shape, response: Shape]>> = {
  SendMessage: [sdk.SendMessageRequest, sdk.SendMessageResponse],
  SendStreamingMessage: [sdk.SendMessageRequest, sdk.StreamResponse],
  SubscribeToTask: [sdk.SubscribeToTaskRequest, sdk.StreamResponse],
  GetTask: [sdk.GetTaskRequest, sdk.Task],
  ListTasks: [sdk.ListTasksRequest, sdk.ListTasksResponse],
  CancelTask: [sdk.CancelTaskRequest, sdk.Task],
  CreateTaskPushNotificationConfig: [
    sdk.TaskPushNotificationConfig,
    sdk.TaskPushNotificationConfig,
  ],
  GetTaskPushNotificationConfig: [
    sdk.GetTaskPushNotificationConfigRequest,
    sdk.TaskPushNotificationConfig,
  ],
  ListTaskPushNotificationConfigs: [
    sdk.ListTaskPushNotificationConfigsRequest,
    sdk.ListTaskPushNotificationConfigsResponse,
  ],
  DeleteTaskPushNotificationConfig: [sdk.DeleteTaskPushNotificationConfigRequest, EMPTY],
  GetExtendedAgentCard: [sdk.GetExtendedAgentCardRequest, sdk.AgentCard],
};

/** The SDK's own decoder would drop a leading U+FEFF, and replace what is not UTF-8. */
const UTF8: TextDecoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** The SDK's codecs lose a key of this name, so it passes through them under another as long. */
const PROTO: string = "__proto__";

/** At most: a member of a Struct is an entry, a key, a Value and its content. */
const NUMBERS_IN_A_VALUE: number = 8;

class Reader extends BinaryReader {
  alias: string | undefined;

  /** Values are built as they are read, so they are counted by their tags and lengths. */
  stopAfter(values: number): void {
    const read = this.uint32;
    let left = values * NUMBERS_IN_A_VALUE;
    this.uint32 = () => {
      if (left-- < 0) throw tooManyValues(values);
      return read.call(this);
    };
  }

  override string(): string {
    const text = super.string();
    if (text !== PROTO) return text;
    this.alias ??= newAlias();
    return this.alias;
  }
}

export const RPCS = Object.fromEntries(
  Object.values(A2AService)
    .map((method) => rpcOf(method as MethodDefinition<object, object>))
    .map((rpc) => [rpc.name, rpc]),
) as Readonly<Record<RpcName, Rpc>>;

function rpcOf(method: MethodDefinition<object, object>): Rpc {
  const name = method.path.split("/").at(-1) as RpcName;
  const [request, response] = SHAPES[name];
  return {
    name,
    path: method.path,
    isStream: method.responseStream,
    request: codec(request, method.requestSerialize, method.requestDeserialize),
    response: codec(response, method.responseSerialize, method.responseDeserialize),
  };
}

function codec(
  shape: Shape,
  serialize: (message: object) => Buffer,
  deserialize: (reader: never) => object,
): Codec {
  const encode = (json: string): Buffer => {
    const alias = json.includes(`"${PROTO}"`) ? newAlias() : undefined;
    const message = shape.fromJSON(JSON.parse(alias ? json.replaceAll(PROTO, alias) : json));
    if (json.includes('"data":null')) restoreNullData(message);
    const bytes = serialize(message);
    if (!alias) return bytes;
    return Buffer.from(bytes.toString("latin1").replaceAll(alias, PROTO), "latin1");
  };

  return {
    encode,
    encodeValue: (value, rewrite) =>
      isPlain(value, rewrite)
        ? serialize(shape.fromJSON(value))
        : encode(rewrite(JSON.stringify(value))),
    decode(bytes, maxValues = Infinity) {
      const reader = new Reader(bytes, (text) => UTF8.decode(text));
      if (bytes.length > maxValues) reader.stopAfter(maxValues);
      const json = shape.toJSON(deserialize(reader as never) as never);
      const { alias } = reader;
      return alias ? JSON.parse(JSON.stringify(json).replaceAll(alias, PROTO)) : json;
    },
  };
}

/** For the library, whose own codecs would hide why a message could not be read. */
export function asIs(bytes: Buffer): Buffer {
  return bytes;
}

/** It is JSON already, with no null and nothing to rename or rewrite. */
function isPlain(value: unknown, rewrite: (text: string) => string): boolean {
  if (typeof value === "string") return rewrite(value) === value;
  if (!value || typeof value !== "object")
    return typeof value === "boolean" || Number.isFinite(value);
  if (Array.isArray(value)) return value.every((item) => isPlain(item, rewrite));
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const key in value) {
    if (key === PROTO || rewrite(key) !== key) return false;
    if (!isPlain((value as Metadata)[key], rewrite)) return false;
  }
  return true;
}

function newAlias(): string {
  return `_${randomBytes(6).toString("base64")}`;
}

/** `fromJSON` takes a part whose data is null for one with no content. */
function restoreNullData(message: object): void {
  for (const key in message) {
    const value = (message as Metadata)[key];
    if (key === "parts") {
      for (const part of value as sdk.Part[]) part.content ??= { $case: "data", value: null };
    } else if (typeof value === "object" && value && key !== "metadata" && key !== "capabilities") {
      restoreNullData(value);
    }
  }
}
