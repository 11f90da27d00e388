import type { ServerResponse } from "node:http";
import type { TaskMark } from "../../store/survey.ts";
import type { Core } from "../../tasks/core.ts";
import type { Job } from "../../tasks/scheduler.ts";
import { ChangeReader, MAX_CHANGES } from "./change-reader.ts";

/** How long changes gather before readers are told. */
const GATHER_MS: number = 50;
const POLL_MS: number = 1000;
/** A status is stamped by its node's clock, some time before its commit is visible. */
const LOOK_BACK_MS: number = 10_000;

/**
 * Tells readers which tasks have changed. It hears of this node's commits, and of most of the
 * others'; on a shared store a poll finds the rest. With no reader it does nothing.
 */
export class Changes {
  readonly #core: Core;
  readonly #heartbeatMs: number;
  readonly #readers: Set<ChangeReader> = new Set();
  readonly #touched: Set<string> = new Set();
  /** The versions that the last poll found. */
  #polled: Map<string, number> = new Map();
  #polledAt: number = 0;
  #telling: Job | undefined;

  constructor(core: Core, heartbeatMs: number) {
    this.#core = core;
    this.#heartbeatMs = heartbeatMs;
  }

  start(): void {
    const { scheduler, store } = this.#core;
    this.#telling = scheduler.every("tell operators of changes", POLL_MS, () => this.#tell());
    if (store.hints) scheduler.every("look for other nodes' changes", POLL_MS, () => this.#poll());
  }

  touch(taskId: string): void {
    if (this.#readers.size === 0 || this.#touched.size > MAX_CHANGES) return;
    if (this.#touched.size === 0) this.#telling?.wake(GATHER_MS);
    this.#touched.add(taskId);
  }

  add(response: ServerResponse): void {
    if (response.destroyed) return;
    if (this.#readers.size === 0) this.#polledAt = this.#core.clock.now();
    const reader = new ChangeReader(response, this.#heartbeatMs);
    this.#readers.add(reader);
    response.once("close", () => this.#readers.delete(reader));
  }

  close(): void {
    for (const reader of this.#readers) reader.end();
  }

  async #tell(): Promise<void> {
    const ids = [...this.#touched];
    this.#touched.clear();
    if (ids.length === 0) return;
    if (ids.length > MAX_CHANGES) return this.#reset();

    try {
      this.#publish(await this.#core.store.survey.marks(ids));
    } catch (error) {
      for (const id of ids) this.touch(id);
      throw error;
    }
  }

  /** By overlapping spans of time, which holds whatever order commits become visible in. */
  async #poll(): Promise<void> {
    if (this.#readers.size === 0) return this.#polled.clear();
    const { store, clock } = this.#core;
    const startedAt = clock.now();
    const marks = await store.survey.active(this.#polledAt - LOOK_BACK_MS, MAX_CHANGES + 1);
    const before = this.#polled;
    this.#polled = new Map(marks.map(({ id, version }) => [id, version]));
    this.#polledAt = startedAt;
    if (marks.length > MAX_CHANGES) return this.#reset();

    // One that is no longer active may have committed as it parked.
    const left = [...before.keys()].filter((id) => !this.#polled.has(id));
    try {
      if (left.length > 0) marks.push(...(await store.survey.marks(left)));
    } catch (error) {
      for (const id of left) this.touch(id);
      throw error;
    } finally {
      this.#publish(marks.filter(({ id, version }) => before.get(id) !== version));
    }
  }

  #publish(marks: readonly TaskMark[]): void {
    const changes = marks.map((mark) => ({ ...mark, parentId: mark.parentId ?? undefined }));
    if (changes.length > 0) for (const reader of this.#readers) reader.tell(changes);
  }

  #reset(): void {
    for (const reader of this.#readers) reader.reset();
  }
}
