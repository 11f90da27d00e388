/** The form in which a step's result is stored, and in which its caller gets it back. */

import { types } from "node:util";
import { type DevalueError, parse, stringify } from "devalue";
import type { Part } from "../protocol/types.ts";
import { type Keyring, Secret } from "./credential.ts";
import { AgentError } from "./errors.ts";
import { type FileReader, InputFile } from "./input.ts";

const BUILT_INS: readonly (new (...args: never[]) => object)[] = [Array, Map, Set, Date, RegExp];

const REDUCERS: Record<string, (value: unknown) => unknown> = {
  Secret: (value) => value instanceof Secret && [value.name],
  File: (value) => value instanceof InputFile && { ...value },
  // By their own bytes: a small Buffer is a view of a pool that holds other requests' data.
  Buffer: (value) => Buffer.isBuffer(value) && [value.toString("base64")],
  Bytes: (value) => value instanceof Uint8Array && [Buffer.from(value).toString("base64")],
  View: (value) =>
    types.isTypedArray(value) && value.byteLength < value.buffer.byteLength && [value.slice()],
  // It would come back as its base class, without its methods.
  Subclass: (value) => {
    const base = typeof value === "object" && BUILT_INS.find((type) => value instanceof type);
    if (!base || Object.getPrototypeOf(value) === base.prototype) return false;
    throw new TypeError(`Cannot store a subclass of ${base.name}`);
  },
};

/** `what` names the value in the error. */
export function store(value: unknown, what: string): string {
  try {
    return stringify(value, REDUCERS);
  } catch (error) {
    const { message, path } = error as DevalueError;
    throw new AgentError(
      "UNSTORABLE_VALUE",
      `${what} cannot be stored${path ? ` at ${path}` : ""}: ${message}`,
      "Use plain objects, arrays, primitives, Dates, Maps, Sets, BigInts and bytes",
    );
  }
}

export function restore(stored: string, keyring: Keyring, reader: FileReader): unknown {
  return parse(stored, {
    Secret: ([name]: [string]) => keyring.get(name),
    File: (part: Part) => new InputFile(part, reader),
    View: ([view]: [unknown]) => view,
    Buffer: ([base64]: [string]) => Buffer.from(base64, "base64"),
    Bytes: ([base64]: [string]) => new Uint8Array(Buffer.from(base64, "base64")),
  });
}
