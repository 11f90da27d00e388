import type { QueryClient } from "@tanstack/react-query";
import { type Context, createContext } from "react";
import { isInterrupted, isTerminal } from "../../src/protocol/states.ts";
import type { Change, TaskChange } from "../../src/server/operator/api.ts";
import { API } from "./http.ts";
import { Refresher } from "./refresher.ts";

/** The server speaks every 15 s, so this much silence is a dead connection. */
const LONGEST_SILENCE: number = 35_000;
const BEAT: number = 1000;

export type Connection = "connecting" | "open" | "lost";

/** When the feed last began. What was read before then is not to be built on. */
export const FeedStart: Context<{ at: number }> = createContext({ at: 0 });

/**
 * The page's one live connection. It carries no content, only which tasks have changed; the views
 * then read what they show. So a lost connection loses nothing: a new one reads everything again.
 */
export class Feed {
  readonly #refresher: Refresher;
  readonly #start: { at: number };
  readonly #report: (connection: Connection) => void;
  readonly #timer: ReturnType<typeof setInterval>;
  /** The status of each live task, to tell a change of status from one more chunk. */
  readonly #statuses: Map<string, string> = new Map();
  #source: EventSource | undefined;
  #heardAt: number = 0;

  constructor(client: QueryClient, start: { at: number }, report: (to: Connection) => void) {
    this.#refresher = new Refresher(client);
    this.#start = start;
    this.#report = report;
    this.#timer = setInterval(this.#check, BEAT);
    document.addEventListener("visibilitychange", this.#check);
    this.#check();
  }

  close(): void {
    clearInterval(this.#timer);
    document.removeEventListener("visibilitychange", this.#check);
    this.#source?.close();
  }

  readonly #check = (): void => {
    // A browser allows six connections to a server, so tabs that nobody sees give theirs up.
    if (document.hidden) return this.#drop("connecting");
    if (this.#source && this.#wasSilent()) this.#drop("lost");
    if (!this.#source) this.#connect();
  };

  /** By the wall clock, which runs on while a laptop sleeps. */
  #wasSilent(): boolean {
    return Date.now() - this.#heardAt > LONGEST_SILENCE;
  }

  #connect(): void {
    this.#heardAt = Date.now();
    this.#source = new EventSource(`${API}changes`);
    this.#source.onmessage = ({ data }) => this.#hear(JSON.parse(data));
    this.#source.onerror = () => {
      this.#drop("lost");
      // An EventSource does not say why it failed, and the login may have run out.
      this.#refresher.refresh("session");
    };
  }

  #drop(connection: Connection): void {
    this.#source?.close();
    this.#source = undefined;
    this.#report(connection);
  }

  #hear(change: Change): void {
    // What was buffered before a sleep does not show that the connection is still alive.
    if (this.#wasSilent()) return this.#check();
    this.#heardAt = Date.now();
    if (change.kind === "reset") {
      this.#start.at = Date.now();
      this.#statuses.clear();
      this.#refresher.refresh();
      return this.#report("open");
    }

    for (const { id } of change.tasks) this.#refresher.refresh("task", id);
    if (change.tasks.length > 0) this.#refresher.refresh("tree");
    if (change.tasks.filter((task) => this.#isListNews(task)).length > 0) {
      this.#refresher.refresh("list");
    }
  }

  #isListNews({ id, state, statusAt }: TaskChange): boolean {
    const known = this.#statuses.get(id);
    const status = `${state} ${statusAt}`;
    if (isTerminal(state)) this.#statuses.delete(id);
    else this.#statuses.set(id, status);
    // A question may move to another queue with no new status.
    return known !== status || isInterrupted(state);
  }
}
