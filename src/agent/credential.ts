import { inspect } from "node:util";
import { REDACTED } from "../protocol/errors.ts";
import type { Message, Metadata } from "../protocol/types.ts";
import { type FileReader, type Input, type InputFile, toInput } from "./input.ts";

/** Shows as "[redacted]" when printed or written as JSON, and as its name in a step's result. */
export abstract class Secret {
  /** The name of the `authorize` that it answered. */
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }

  toString(): string {
    return REDACTED;
  }

  toJSON(): string {
    return REDACTED;
  }

  [inspect.custom](): string {
    return REDACTED;
  }
}

export class Credential extends Secret {
  readonly #secret: string;

  constructor(name: string, secret: string) {
    super(name);
    this.#secret = secret;
  }

  reveal(): string {
    return this.#secret;
  }
}

/** A caller's answer in words to a request for authorization. It may have a token pasted in it. */
export class SecretMessage extends Secret implements Input {
  readonly #input: Input;

  constructor(name: string, input: Input) {
    super(name);
    this.#input = input;
  }

  get text(): string {
    return this.#input.text;
  }

  get data(): unknown {
    return this.#input.data;
  }

  get files(): InputFile[] {
    return this.#input.files;
  }

  get metadata(): Metadata {
    return this.#input.metadata;
  }

  get message(): Message {
    return this.#input.message;
  }
}

export type Authorization =
  | { credential: Credential; message?: undefined }
  | { credential?: undefined; message: SecretMessage };

/** Shorter words are too common in error messages to mask, and too short to be tokens. */
const SHORTEST_PASTED_TOKEN: number = 12;

/** The secrets that one run has been given. */
export class Keyring {
  readonly #texts: Set<string> = new Set();
  readonly #byName: Map<string, Secret> = new Map();

  get(name: string): Secret | undefined {
    return this.#byName.get(name);
  }

  /** For text that is about to be stored or logged, such as an error that quotes a request. */
  mask(text: string): string {
    for (const secret of this.#texts) text = text.replaceAll(secret, REDACTED);
    return text;
  }

  add(
    name: string,
    form: "credential" | "message",
    secret: string,
    reader: FileReader,
  ): Authorization {
    if (form === "credential") {
      const credential = new Credential(name, secret);
      this.#byName.set(name, credential);
      this.#hide(secret);
      return { credential };
    }

    const message = new SecretMessage(name, toInput(JSON.parse(secret) as Message, reader));
    this.#byName.set(name, message);
    for (const word of `${message.text} ${JSON.stringify(message.data)}`.split(/[\s"]+/)) {
      if (word.length >= SHORTEST_PASTED_TOKEN) this.#hide(word);
    }
    return { message };
  }

  #hide(secret: string): void {
    for (const text of spellingsOf(secret)) this.#texts.add(text);
  }
}

/** A secret is quoted as it was sent: in JSON, a URL, a form, or as it is. */
export function spellingsOf(secret: string): string[] {
  const form = new URLSearchParams({ "": secret });
  return [
    JSON.stringify(secret).slice(1, -1),
    // Read back from the form, it has no lone surrogate, on which this would throw.
    encodeURIComponent(form.get("") as string),
    form.toString().slice("=".length),
    secret,
  ];
}
