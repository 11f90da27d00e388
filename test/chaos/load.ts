import { setTimeout as sleep } from "node:timers/promises";
import { planJob } from "./plan.ts";
import { runJob } from "./workload.ts";

/** On a machine that cannot keep up, the load backs off. */
const MAX_OPEN_SECONDS = 8;

/** The jobs of one deployment: a steady flow, and more where a fault is about to strike. */
export class Load {
  jobs = [];
  #open = new Map();
  #settings;

  constructor(settings) {
    this.#settings = settings;
  }

  /** Callers' tasks that have been accepted and are not known to have ended. */
  get inFlight() {
    return [...this.#open.keys()].filter((job) => job.taskId).length;
  }

  send(count, firstNode) {
    const { seed, urls, webhooks, patienceMs } = this.#settings;
    for (let sent = 0; sent < count; sent++) {
      const job = planJob(seed, this.jobs.length);
      job.firstNode = firstNode ?? job.firstNode;
      this.jobs.push(job);
      const running = runJob(job, urls, webhooks, AbortSignal.timeout(patienceMs));
      this.#open.set(job, running);
      running.then(() => this.#open.delete(job));
    }
  }

  async flow(signal) {
    const { rate } = this.#settings;
    while (!signal.aborted) {
      if (this.#open.size < MAX_OPEN_SECONDS * rate) this.send(1);
      await sleep(1000 / rate);
    }
  }

  ended() {
    return Promise.all(this.#open.values());
  }
}
