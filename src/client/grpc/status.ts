/** The `google.rpc.Status` that explains a gRPC error, with the three details that A2A uses (§10.6). */

import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";

export const STATUS_TRAILER: string = "grpc-status-details-bin";

const TYPE_PREFIX: string = "type.googleapis.com/google.rpc.";

export interface StatusDetails {
  reason?: string;
  taskId?: string;
  isOutcomeUnknown?: boolean;
  /** The request field at fault. */
  field?: string;
  /** In milliseconds. */
  retryAfter?: number;
}

type Field = number | string | Uint8Array | undefined;

export function encodeStatus(code: number, message: string, details: StatusDetails): Buffer {
  const { reason, taskId, field, retryAfter } = details;
  const status = new BinaryWriter().raw(encode(code, message));
  const add = (type: string, detail: Uint8Array): void =>
    void status.tag(3, WireType.LengthDelimited).bytes(encode(TYPE_PREFIX + type, detail));

  const entry = (key: string, value: string | undefined): Uint8Array =>
    encode(undefined, undefined, value && encode(key, value));
  const outcome = details.isOutcomeUnknown ? "unknown" : undefined;
  const info = [
    encode(reason, "a2a-protocol.org"),
    entry("taskId", taskId),
    entry("outcome", outcome),
  ];
  add("ErrorInfo", Buffer.concat(info));
  if (field !== undefined) add("BadRequest", encode(encode(field, message)));
  if (retryAfter !== undefined) add("RetryInfo", encode(encode(Math.ceil(retryAfter / 1000))));
  return Buffer.from(status.finish());
}

/** Throws if the bytes are not protobuf. */
export function decodeStatus(status: Uint8Array): StatusDetails {
  const details = fields(status, 3);
  const detail = (type: string): Field => {
    const any = details.find((each) => text(each, 1) === TYPE_PREFIX + type);
    return fields(any, 2)[0];
  };

  const info = detail("ErrorInfo");
  const metadata = new Map(fields(info, 3).map((entry) => [text(entry, 1), text(entry, 2)]));
  const [violation] = fields(detail("BadRequest"), 1);
  const [delay] = fields(detail("RetryInfo"), 1);
  const count = (number: number): number => Number(fields(delay, number)[0] ?? 0);
  return {
    reason: text(info, 1),
    taskId: metadata.get("taskId"),
    isOutcomeUnknown: metadata.get("outcome") === "unknown",
    field: text(violation, 1),
    retryAfter: delay ? count(1) * 1000 + count(2) / 1e6 : undefined,
  };
}

/** A message whose fields are numbered from 1. */
function encode(...values: Field[]): Uint8Array {
  const writer = new BinaryWriter();
  values.forEach((value, index) => {
    if (typeof value === "number") writer.tag(index + 1, WireType.Varint).uint32(value);
    else if (value) writer.tag(index + 1, WireType.LengthDelimited).bytes(Buffer.from(value));
  });
  return writer.finish();
}

/** Each value that a message has for one field, left undecoded, up to a count. */
export function fields(message: Field, number: number, most: number = Infinity): Field[] {
  const found: Field[] = [];
  if (!(message instanceof Uint8Array)) return found;

  for (const reader = new BinaryReader(message); reader.pos < reader.len && found.length < most; ) {
    const [tag, type] = reader.tag();
    if (tag === number && type === WireType.Varint) found.push(reader.uint32());
    else if (tag === number && type === WireType.LengthDelimited) found.push(reader.bytes());
    else reader.skip(type, tag);
  }
  return found;
}

function text(message: Field, number: number): string | undefined {
  const [value] = fields(message, number);
  return value instanceof Uint8Array ? Buffer.from(value).toString() : undefined;
}
