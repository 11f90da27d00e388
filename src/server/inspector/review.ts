import { type Departure, departuresOf } from "../../protocol/departures.ts";
import { legacyDepartures } from "../../protocol/legacy/departures.ts";
import { LEGACY_VERSION } from "../../protocol/legacy/version.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { WireExchange, WireLog } from "./api.ts";

const MAX_DEPARTURES: number = 200;

export type Shape = Parameters<typeof departuresOf>[0];

/** By JSON-RPC method, or by HTTP+JSON path. */
const SHAPES: readonly [RegExp, Shape][] = [
  [/^(Send|Subscribe|message\/|tasks\/resubscribe)|:(send|stream|subscribe)$/, "response"],
  [/^ListTasks$|\/tasks$/, "page"],
  [/^(Get|Cancel)Task$|^tasks\/(get|cancel)$|\/tasks\/[^/]+$/, "task"],
];

/** What the reply should hold. Undefined for a call that is not checked. */
export function shapeOf({ label }: WireExchange): Shape | undefined {
  return SHAPES.find(([pattern]) => pattern.test(label))?.[1];
}

/** Counts each way in which one agent's replies depart from the specification. */
export class Review {
  readonly #departures: Map<string, Departure & { count: number }> = new Map();

  get departures(): WireLog["departures"] {
    return [...this.#departures.values()];
  }

  /** `text` is a whole reply, or one event of a stream. */
  check(
    { label, requestHeaders }: WireExchange,
    shape: Shape,
    text: string,
    opensStream: boolean,
  ): void {
    let json: unknown;
    try {
      json = JSON.parse(text);
    } catch {
      return this.#flag({ field: "body", problem: "is not JSON", section: "9.1" });
    }
    if (isRecord(json) && json.error) return;

    const result = isRecord(json) && "jsonrpc" in json ? json.result : json;
    if (requestHeaders["a2a-version"] === LEGACY_VERSION && shape !== "page") {
      const dialect = /^(GET|POST) /.test(label) ? "proto" : "schema";
      for (const departure of legacyDepartures(shape, result, dialect)) this.#flag(departure);
      return;
    }

    for (const departure of departuresOf(shape, result)) this.#flag(departure);
    if (opensStream && isRecord(result) && (result.statusUpdate || result.artifactUpdate)) {
      this.#flag({
        field: "stream",
        problem: "must begin with a Task or a Message",
        section: "3.1.2",
      });
    }
  }

  #flag(departure: Departure): void {
    const key = `${departure.field} ${departure.problem}`;
    const known = this.#departures.get(key);
    if (known) known.count++;
    else if (this.#departures.size < MAX_DEPARTURES)
      this.#departures.set(key, { ...departure, count: 1 });
  }
}
