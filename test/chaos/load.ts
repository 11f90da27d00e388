import { setTimeout as sleep } from "node:timers/promises";
import { planJob } from "./plan.ts";
import { runJob } from "./workload.ts";

/** On a machine that cannot keep up, the load backs off. */
const MAX_OPEN_JOBS = 20;
const MAX_OPEN_SECONDS = 5;
const CATCH_UP_MS = 10_000;

/** The jobs of one deployment: a steady flow, and more where a fault is about to strike. */
export class Load {
  jobs = [];
  #open = new Map();
  #givenUp = new AbortController();
  #settings;

  constructor(settings) {
    this.#settings = settings;
  }

  /** Callers' tasks that have been accepted and are not known to have ended. */
  get inFlight() {
    return [...this.#open.keys()].filter((job) => job.taskId).length;
  }

  get #isBehind() {
    return this.#open.size >= MAX_OPEN_JOBS + MAX_OPEN_SECONDS * this.#settings.rate;
  }

  send(count, firstNode) {
    const { seed, urls, webhooks } = this.#settings;
    for (let sent = 0; sent < count; sent++) {
      const job = planJob(seed, this.jobs.length);
      job.firstNode = firstNode ?? job.firstNode;
      this.jobs.push(job);
      const running = runJob(job, urls, webhooks, this.#givenUp.signal);
      this.#open.set(job, running);
      running.then(() => this.#open.delete(job));
    }
  }

  async flow(signal) {
    while (!signal.aborted) {
      if (!this.#isBehind) this.send(1);
      await sleep(1000 / this.#settings.rate);
    }
  }

  /** Faults that outpace all progress would only show that the machine is too slow. */
  async caughtUp() {
    for (let waited = 0; this.#isBehind && waited < CATCH_UP_MS; waited += 100) await sleep(100);
  }

  /** Callers give up only once the faults have been over for this long. */
  async ended(patienceMs) {
    const timer = setTimeout(() => this.#givenUp.abort(), patienceMs);
    await Promise.all(this.#open.values());
    clearTimeout(timer);
  }
}
