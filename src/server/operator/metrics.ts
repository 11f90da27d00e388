import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import { isInterrupted, isTerminal } from "../../protocol/states.ts";
import type { TaskState } from "../../protocol/types.ts";
import type { Norms } from "../../store/survey.ts";
import type { Write } from "../../tasks/committer.ts";
import type { TaskRef } from "../../tasks/events.ts";
import type { Runtime } from "../../tasks/runtime.ts";

type Labels = { agent: string; state: string };

const LABELS: (keyof Labels)[] = ["agent", "state"];

/** One node's Prometheus metrics. A label is a state, or the name of an agent that it serves. */
export class Metrics {
  readonly #runtime: Runtime;
  readonly #agents: Set<string>;
  readonly #registry: Registry = new Registry();
  readonly #states: Counter;
  readonly #events: Counter;
  readonly #durations: Histogram;
  readonly #commits: Histogram;
  readonly #failedCommits: Counter;

  constructor(runtime: Runtime) {
    const registry = this.#registry;
    this.#runtime = runtime;
    this.#agents = new Set(runtime.handlers.map(({ agent }) => agent));
    this.#states = new Counter({
      ...named(registry, "task_states_total", "Times that this node put a task in a state."),
      labelNames: LABELS,
    });
    this.#events = new Counter(named(registry, "events_total", "Events that this node committed."));
    this.#durations = new Histogram({
      ...named(
        registry,
        "task_duration_seconds",
        "From creation to the end, of tasks that this node ended.",
      ),
      labelNames: LABELS,
      buckets: [0.01, 0.1, 1, 10, 60, 600, 3600, 21_600, 86_400, 604_800],
    });
    this.#commits = new Histogram({
      ...named(registry, "commit_seconds", "How long the store took over a batch of commits."),
      buckets: exponentialBuckets(0.0005, 4, 8),
    });
    this.#failedCommits = new Counter(
      named(registry, "commit_errors_total", "Batches that ended in an error."),
    );
  }

  applied(task: TaskRef, { events }: Write): void {
    this.#events.inc(events.length);
    for (const { status, isProgress } of events) {
      if (!status || isProgress) continue;
      const labels = this.#labels(task.agent, status.state);
      this.#states.inc(labels);
      if (isTerminal(status.state) && task.createdAt !== undefined) {
        this.#durations.observe(labels, (status.at - task.createdAt) / 1000);
      }
    }
  }

  batched(milliseconds: number, hasFailed: boolean): void {
    this.#commits.observe(milliseconds / 1000);
    if (hasFailed) this.#failedCommits.inc();
  }

  /** What the store knows is read now, so it costs nothing between scrapes. */
  async scrape(norms: Norms): Promise<{ type: string; text: string }> {
    const gauges = new Registry();
    const isUp = await this.#readStore(gauges, norms).then(
      () => true,
      () => false,
    );
    new Gauge(named(gauges, "store_up", "1 if the store answered this scrape.")).set(Number(isUp));
    new Gauge(named(gauges, "running_tasks", "Tasks that this node holds.")).set(
      this.#runtime.running,
    );

    const all = Registry.merge([this.#registry, gauges]);
    return { type: all.contentType, text: await all.metrics() };
  }

  async #readStore(registry: Registry, norms: Norms): Promise<void> {
    const { store, clock } = this.#runtime.core;
    const [groups, outbox] = await Promise.all([
      store.statistics.live(norms),
      store.statistics.outbox(),
    ]);
    const gauge = (name: string, help: string, labelNames: string[] = []): Gauge =>
      new Gauge({ ...named(registry, name, help), labelNames });

    const live = gauge("live_tasks", "Tasks in the store that have not ended.", LABELS);
    const waits = gauge("stuck_waits", "Tasks that have waited for a person for over an hour.", [
      "agent",
    ]);
    const overdue = gauge(
      "overdue_tasks",
      "Tasks that no node has taken a minute after they fell due.",
      ["agent"],
    );
    const stranded = gauge(
      "stranded_tasks",
      "Live tasks whose agent and revision this node does not serve.",
    );
    for (const agent of this.#agents) for (const each of [waits, overdue]) each.set({ agent }, 0);

    for (const group of groups) {
      const labels = this.#labels(group.agent, group.state);
      live.inc(labels, group.tasks);
      (isInterrupted(group.state) ? waits : overdue).inc({ agent: labels.agent }, group.stuck);
      stranded.inc(group.stranded);
    }

    const lag = Math.max(clock.now() - (outbox.behindSince ?? Infinity), 0) / 1000;
    gauge(
      "outbox_lag_seconds",
      "How long the webhook that is furthest behind has been failing or due.",
    ).set(lag);
    gauge("outbox_pending", "Webhooks that are owed events.").set(outbox.pending);
    gauge("outbox_given_up", "Webhooks that wait to be redriven.").set(outbox.givenUp);
  }

  #labels(agent: string, state: TaskState): Labels {
    return {
      agent: this.#agents.has(agent) ? agent : "@other",
      state: state.slice("TASK_STATE_".length).toLowerCase(),
    };
  }
}

function named(
  registry: Registry,
  name: string,
  help: string,
): { name: string; help: string; registers: Registry[] } {
  return { name: `longhaul_${name}`, help, registers: [registry] };
}
