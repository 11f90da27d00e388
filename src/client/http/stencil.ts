import { generationOf } from "../../protocol/extensions.ts";
import type { TaskArtifactUpdateEvent } from "../../protocol/types.ts";
import { parseBody, parseIfJson } from "./reply.ts";

/** Longer events are few, and their cost is in their text. */
const MAX_LENGTH: number = 2048;
/** A stencil costs about this many parses to make. */
const STENCIL_COST: number = 64;

const STRING: string = String.raw`"(?:[^"\\\0-\x1f]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*"`;
const CHUNK: RegExp = new RegExp(`^(.*?"text": ?)${STRING}(?:(.*"generation": ?)\\d+)?(.*)$`);
const PROBE: number = 918_273_645;

interface Event {
  artifactUpdate: TaskArtifactUpdateEvent;
}

/** An event, bare or as the result of a JSON-RPC response. */
type Body = Partial<Event> & { result?: Event };

/** Gives the event in some JSON, or undefined if that does not fit. */
type Stencil = (json: string) => Body | undefined;

/**
 * Parses the events of one stream, with the same results as `JSON.parse`. The chunks of an artifact
 * differ only in their text and their number, so what surrounds those is matched, not parsed.
 */
export class EventParser {
  #stencil: Stencil | undefined;
  /** Events that were parsed in full, less those that fitted. */
  #misses: number = 0;

  parse(json: string): unknown {
    if (json.length > MAX_LENGTH) return parseBody(json);
    const fitted = this.#stencil?.(json);
    if (fitted) {
      if (this.#misses > 0) this.#misses--;
      return fitted;
    }

    const body = parseBody(json);
    // Ever more rarely, if a stream's events are all unlike.
    const isDue = ++this.#misses >= STENCIL_COST && Number.isInteger(Math.log2(this.#misses));
    if (isDue) this.#stencil = stencilOf(json, body) ?? this.#stencil;
    return body;
  }
}

/** The holes are found by their looks, and then proved by parsing with a probe in each. */
function stencilOf(json: string, parsed: unknown): Stencil | undefined {
  const [, head, middle, tail = ""] = CHUNK.exec(json) ?? [];
  if (head === undefined || JSON.stringify(parsed).includes(`${PROBE}`)) return undefined;

  const isNumbered = middle !== undefined;
  const model = parseIfJson(`${head}"${PROBE}"${isNumbered ? middle + PROBE : ""}${tail}`) as Body;
  const update = (model?.result ?? model)?.artifactUpdate;
  const parts = update?.artifact?.parts;
  if (!update || !Array.isArray(parts) || parts.length !== 1) return undefined;
  if (parts[0]?.text !== `${PROBE}` || (isNumbered && generationOf(update) !== PROBE))
    return undefined;

  const number = isNumbered ? `${literally(middle)}(0|[1-9]\\d*)` : "";
  const pattern = new RegExp(`^${literally(head)}(${STRING})${number}${literally(tail)}$`);
  return (other) => {
    const holes = pattern.exec(other);
    return holes ? filled(model, update, JSON.parse(holes[1] as string), holes[2]) : undefined;
  };
}

// Copying and then assigning is several times as fast as a spread that is followed by fields.
function filled(
  model: Body,
  update: TaskArtifactUpdateEvent,
  text: string,
  generation?: string,
): Body {
  const part = { ...update.artifact.parts[0] };
  part.text = text;
  const chunk = { ...update };
  chunk.artifact = { ...update.artifact };
  chunk.artifact.parts = [part];
  if (generation !== undefined) {
    chunk.metadata = { ...update.metadata };
    chunk.metadata.generation = Number(generation);
  }

  const body = { ...model };
  const holder = model.result ? (body.result = { ...model.result }) : body;
  holder.artifactUpdate = chunk;
  return body;
}

function literally(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
