/** The callers of a soak. Each kind starts at a steady pace, so a sound server's needs level off. */

import { randomInt, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const HEADERS = { "a2a-version": "1.0", "content-type": "application/json" };
const JOBS = {
  short: { steps: 4, chunks: 2, bytes: 200, pauseMs: 20 },
  long: { steps: 1_000_000, chunks: 50, bytes: 100, pauseMs: 200 },
  // More than the system's socket buffers take, on both sides of nginx.
  large: { steps: 1, chunks: 48, bytes: 256 * 1024, pauseMs: 20 },
};
const LONG_TASKS = 20;

function sendOf(job, configuration) {
  const parts = [{ text: JSON.stringify(JOBS[job]) }];
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts };
  return JSON.stringify({ message, configuration });
}

export class Load {
  counts = { tasks: 0, posts: 0, visits: 0, stalled: 0, dashboards: 0 };
  failures = [];
  #sent = new Set();
  #announced = new Set();
  #stop = new AbortController();
  #underWay = new Set();

  constructor(url, operatorToken) {
    Object.assign(this, { url, operatorToken });
  }

  /** The tasks whose end has not reached their webhook. */
  get unannounced() {
    return [...this.#sent].filter((id) => !this.#announced.has(id)).length;
  }

  async start(rate) {
    const hook = await this.#listen();
    const long = await Promise.all(Array.from({ length: LONG_TASKS }, () => this.#send("long")));
    this.#every(1000 / rate, async () => this.#sent.add(await this.#send("short", { url: hook })));
    this.#every(1000 / rate, () => this.#visit(long[randomInt(long.length)]));
    this.#every(10_000, () => this.#neverRead());
    this.#every(1000, () => this.#openDashboard());
  }

  /** Those who never read stay connected: it is for the server to hang up on them. */
  async stop() {
    this.#stop.abort();
    await Promise.all(this.#underWay);
  }

  #every(ms, act) {
    const timer = setInterval(() => {
      const acting = act().catch((error) => this.failures.push(error.message));
      this.#underWay.add(acting);
      acting.then(() => this.#underWay.delete(acting));
    }, ms);
    this.#stop.signal.addEventListener("abort", () => clearInterval(timer));
  }

  async #fetch(path, init) {
    const signal = AbortSignal.timeout(60_000);
    const response = await fetch(this.url + path, { headers: HEADERS, signal, ...init });
    if (!response.ok) throw new Error(`${path} gave ${response.status}: ${await response.text()}`);
    return response;
  }

  async #send(job, taskPushNotificationConfig) {
    const body = sendOf(job, { returnImmediately: true, taskPushNotificationConfig });
    const response = await this.#fetch("/message:send", { method: "POST", body });
    this.counts.tasks++;
    return (await response.json()).task.id;
  }

  async #visit(id) {
    const { body } = await this.#fetch(`/tasks/${id}:subscribe`, { method: "POST" });
    const reader = body.getReader();
    for (let reads = randomInt(1, 10); reads > 0; reads--) {
      if ((await reader.read()).done) throw new Error("The stream of a long task ended");
    }
    await reader.cancel();
    this.counts.visits++;
  }

  async #neverRead() {
    const options = { method: "POST", headers: HEADERS, agent: false };
    const sending = request(`${this.url}/message:stream`, options).end(sendOf("large"));
    await once(sending, "response");
    sending.on("error", () => {});
    this.counts.stalled++;
  }

  async #openDashboard() {
    const headers = { authorization: `Bearer ${this.operatorToken}` };
    for (const path of ["/dashboard/api/overview", "/dashboard/api/tasks", "/metrics"]) {
      await (await this.#fetch(path, { headers })).text();
    }
    this.counts.dashboards++;
  }

  /** A receiver that fails one post in ten, and is slow over another. */
  async #listen() {
    const server = createServer((incoming, response) => {
      let body = "";
      incoming.on("data", (chunk) => (body += chunk));
      incoming.on("end", async () => {
        const turn = this.counts.posts++ % 10;
        if (turn === 0) return response.writeHead(503).end();
        if (turn === 1) await sleep(200);
        const update = JSON.parse(body).statusUpdate;
        if (update?.status.state === "TASK_STATE_COMPLETED") this.#announced.add(update.taskId);
        response.end();
      });
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    return `http://127.0.0.1:${server.address().port}/hook`;
  }
}
