import type { FastifyInstance } from "fastify";
import { MIRRORS } from "../delegation/hop.ts";
import { LonghaulError } from "../protocol/errors.ts";
import { isInterrupted } from "../protocol/states.ts";
import { assemble, type Entrance, type Running } from "../server/assembly.ts";
import { type ServeOptions, type Settings, settingsFrom } from "../server/options.ts";
import type { Adapter } from "../store/adapter.ts";
import type { Commit, Outcome } from "../store/commit.ts";
import { openAdapter } from "../store/open.ts";
import { Store } from "../store/store.ts";
import type { VirtualClock } from "./clock.ts";
import { Link } from "./link.ts";

/** Just before a commit is durable, or just after, when nothing else knows of it yet. */
export type Side = "before" | "after";

/** Says whether the server is to crash at this commit. */
export type Fuse = (batch: readonly Commit[]) => Side | undefined;

export type HostOptions = Omit<ServeOptions, "remotes"> & Pick<Settings, "remotes" | "vault">;

/** No lease runs out because time was skipped. */
const LEASE: string = "99y";
/** A mirror of a child that is waiting for a person looks at it this often, for as long as it waits. */
const IDLE_LOOK_MS: number = 59_000;

/** A store in memory, and the server that runs on it: one at a time, until it crashes or is closed. */
export class Host {
  /** The `.invalid` domain never resolves, so this can reach nothing real. */
  readonly url: string;
  /** For looking on. It outlives crashes. */
  readonly store: Store;
  commits: number = 0;
  readonly #adapter: Adapter;
  readonly #clock: VirtualClock;
  #server: Running | undefined;
  #link: Link | undefined;

  private constructor(name: string, adapter: Adapter, clock: VirtualClock) {
    this.url = `http://${name}.invalid`;
    this.store = new Store(adapter);
    this.#adapter = adapter;
    this.#clock = clock;
  }

  static async open(name: string, clock: VirtualClock): Promise<Host> {
    return new Host(name, await openAdapter({ kind: "memory" }, () => clock.now()), clock);
  }

  get isAnswering(): boolean {
    return Boolean(this.#link?.unanswered);
  }

  /** `onCrash` is given the promise that the dead server has let go of everything. */
  async start(
    { remotes, vault, ...options }: HostOptions,
    fuse?: Fuse,
    onCrash?: (stopped: Promise<void>) => void,
  ): Promise<void> {
    const adapter = this.#adapter;
    let isDead = false;

    const commit = async (batch: readonly Commit[]): Promise<Outcome[]> => {
      if (isDead) throw crashed();
      this.commits++;
      const side = fuse?.(batch);
      if (!side) return adapter.commit(batch);

      isDead = true;
      if (side === "after") await adapter.commit(batch);
      // With its store and its connections gone, nothing that it does while closing is heard.
      this.#link?.cut();
      onCrash?.(this.#stop());
      throw crashed();
    };
    const db = adapter.db.withPlugin({
      transformQuery: ({ node }) => {
        if (isDead) throw crashed();
        return node;
      },
      transformResult: async ({ result }) => result,
    });

    // Whoever holds a lease is dead, as when a SQLite file is opened.
    await adapter.db
      .updateTable("tasks")
      .set({ dueAt: this.#clock.now() })
      .where("holder", "is not", null)
      .execute();

    const fixed = { store: "memory", lease: LEASE, publicUrl: this.url };
    this.#server = await assemble(
      new Store({ ...adapter, db, commit, close: async () => {} }),
      { ...settingsFrom({ ...options, ...fixed }), remotes, vault },
      this.#clock,
      (app) => this.#enter(app),
    );
  }

  fetch(url: URL, init: RequestInit): Promise<Response> {
    return this.#link?.fetch(url, init) ?? Promise.reject(crashed());
  }

  /** When a task here next needs attention: a wait is over or a deadline passes. */
  async nextDue(): Promise<number> {
    const now = this.#clock.time;
    const tasks = await this.#adapter.db
      .selectFrom("tasks")
      .select(["agent", "state", "holder", "dueAt", "deadlineAt"])
      .where("dueAt", "is not", null)
      .execute();

    const times = tasks.flatMap(({ agent, state, holder, dueAt, deadlineAt }) => {
      const isIdleLook =
        agent === MIRRORS.agent && isInterrupted(state) && Number(dueAt) - now > IDLE_LOOK_MS;
      return [holder || isIdleLook ? 0 : Number(dueAt), deadlineAt ?? 0];
    });
    return times.reduce((next, time) => (time > now ? Math.min(next, time) : next), Infinity);
  }

  async close(): Promise<void> {
    await this.#stop();
    await this.#adapter.close();
  }

  async #enter(app: FastifyInstance): Promise<Entrance> {
    await app.ready();
    const link = new Link(app.server);
    this.#link = link;
    return {
      url: this.url,
      async close() {
        link.cut();
        await app.close();
      },
    };
  }

  async #stop(): Promise<void> {
    this.#link = undefined;
    await this.#server?.close();
  }
}

function crashed(): LonghaulError {
  return new LonghaulError("CRASHED", "The server under test has stopped");
}
