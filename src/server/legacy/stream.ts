import { writeEvent } from "../../protocol/legacy/events.ts";
import { writeTextChunk } from "../../protocol/legacy/text-chunk.ts";
import type { Dialect } from "../../protocol/legacy/version.ts";
import type { StreamResponse } from "../../protocol/types.ts";
import { type EventStream, endsSend, type WireEvent } from "../event-stream.ts";

/**
 * A stream in the spelling of 0.3. Its clients read until `final` and only then answer a question,
 * so a subscription ends where a send does.
 */
export class LegacyStream {
  hasEnded: boolean = false;
  readonly mayStartQuiet: boolean;
  readonly #source: EventStream;
  readonly #dialect: Dialect;
  #given: WireEvent[] = [];

  constructor(source: EventStream, dialect: Dialect) {
    this.#source = source;
    this.#dialect = dialect;
    this.mayStartQuiet = source.mayStartQuiet;
  }

  /** As many events as are ready; undefined after the last. They are the caller's until it asks again. */
  async next(): Promise<WireEvent[] | undefined> {
    this.#given.length = 0;
    const events = this.hasEnded ? undefined : await this.#source.next();
    if (!events) return undefined;

    const translated: WireEvent[] = [];
    for (const { json, generation, state } of events) {
      const chunk = writeTextChunk(json, this.#dialect);
      if (chunk) {
        translated.push({ json: chunk, generation });
        continue;
      }

      this.hasEnded = state !== undefined && endsSend(state);
      const event = JSON.parse(json) as StreamResponse;
      translated.push(this.#write(event, generation));
      if (!this.hasEnded) continue;

      // A Task cannot say that it is the last.
      if ("task" in event) {
        const { id: taskId, contextId, status } = event.task;
        translated.push(this.#write({ statusUpdate: { taskId, contextId, status } }, generation));
      }
      break;
    }
    this.#given = translated;
    return translated;
  }

  #write(event: StreamResponse, generation: number | undefined): WireEvent {
    return { json: JSON.stringify(writeEvent(event, this.#dialect, this.hasEnded)), generation };
  }
}
