/** A caller that tries the next node after any passing failure, and keeps all that it is told. */

import { setTimeout as sleep } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import { request } from "undici";
import { generationOf, REPLAY_EXTENSION } from "../../src/protocol/extensions.ts";
import { isTerminal } from "../../src/protocol/states.ts";

/** After this much silence, the node is taken to be frozen. */
const SILENCE_MS = 4000;
const RETRY_MS = 150;

export const NOT_CANCELABLE = -32002;
export const UNSUPPORTED = -32004;

export const numberOf = (event) => generationOf(Object.values(event)[0]);
export const statusOf = (event) => (event.task ?? event.statusUpdate)?.status;
export const isEnd = (event) => isTerminal(statusOf(event)?.state);

const LINKS = /http:[^"]*?\/files\/([\da-f-]{36})\?expires=\d+&signature=[\da-f]+/g;

/** A link is signed afresh each time, so only the file's id can be compared. `links` gets the rest. */
export const withoutLinks = (json, links) =>
  json.replace(LINKS, (link, id) => {
    links?.set(id, link);
    return id;
  });

/** An error that the server gave and did not mark as worth another try. */
class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export class Caller {
  /** The last link that it was given to each file. */
  links = new Map();
  #urls;
  #turn;
  #told;
  #signal;

  /** Each reply or connection goes into `told` as `{ after, events }`. It gives up at `signal`. */
  constructor(urls, first, told, signal) {
    this.#urls = urls;
    this.#turn = first;
    this.#told = told;
    this.#signal = signal;
  }

  /** The events of the first try that gets any. A Task in a plain reply counts as one. */
  async call(method, params, onEvent = () => {}) {
    for (;;) {
      const events = await this.#try(method, params, undefined, onEvent);
      if (events.length > 0) return events;
    }
  }

  /** Follows a task to its end, from after event number `after`, or else from a snapshot. */
  async follow(id, after, onEvent = () => {}) {
    for (let last; !last || !isEnd(last); after = last ? numberOf(last) : after) {
      const events = await this.#try("SubscribeToTask", { id }, after, onEvent).catch((error) => {
        if (error.code !== UNSUPPORTED) throw error;
        return this.call("GetTask", { id }, onEvent);
      });
      last = events.at(-1) ?? last;
    }
  }

  /** A task's log up to event number `upTo`, whether or not the task has ended. */
  async replay(id, upTo) {
    const log = [];
    const reached = () => (log.length > 0 ? numberOf(log.at(-1)) : 0);
    const isDone = () => reached() >= upTo;
    while (!isDone())
      await this.#try("SubscribeToTask", { id }, reached(), (event) => log.push(event), isDone);
    return log;
  }

  async #try(method, params, after, onEvent, isDone = () => false) {
    this.#signal.throwIfAborted();
    const events = [];
    const take = (json) => {
      const { result, error } = JSON.parse(withoutLinks(json, this.links));
      if (error) throw error.data?.[0].reason === "UNAVAILABLE" ? error : new Refusal(error);
      if (events.length === 0) this.#told.push({ after, events });
      events.push(result.status ? { task: result } : result);
      onEvent(events.at(-1));
    };

    try {
      const { headers, body } = await this.#post(method, params, after);
      if (headers["content-type"].includes("event-stream")) {
        const parser = createParser({ onEvent: ({ data }) => take(data) });
        const decoder = new TextDecoder();
        for await (const bytes of body) {
          parser.feed(decoder.decode(bytes, { stream: true }));
          if (isDone()) break;
        }
      } else {
        take(await body.text());
      }
    } catch (error) {
      // Failures of the network and of the store carry a code. Anything else is a finding.
      if (error instanceof Refusal || !error.code) throw error;
      await sleep(RETRY_MS);
    }
    return events;
  }

  #post(method, params, after) {
    const replay = { "a2a-extensions": REPLAY_EXTENSION, "last-event-id": `${after}` };
    return request(this.#urls[this.#turn++ % this.#urls.length], {
      method: "POST",
      headers: {
        "a2a-version": "1.0",
        "content-type": "application/json",
        ...(after >= 0 && replay),
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
      headersTimeout: SILENCE_MS,
      bodyTimeout: SILENCE_MS,
    });
  }
}
