import type { FlaggedRow } from "../../store/survey.ts";
import type { Environment } from "../../tasks/core.ts";
import { loggedEvents, parseEvent } from "../../tasks/events.ts";
import { readEvents, readSnapshot } from "../../tasks/reading.ts";
import type { EventPage, TaskDetail, TaskExport, TaskSummary, WebhookReport } from "./api.ts";
import type { Catalogue } from "./catalogue.ts";
import { RETRY_KEY, retryIdOf } from "./retry.ts";
import { readTimeline } from "./timeline.ts";

const PAGE_BYTES: number = 1024 * 1024;

/** All that is known of one task. */
export class Dossiers {
  readonly #environment: Environment;
  readonly #catalogue: Catalogue;
  readonly #webhooksOf: (taskId: string) => Promise<WebhookReport[]>;

  constructor(
    environment: Environment,
    catalogue: Catalogue,
    webhooksOf: (taskId: string) => Promise<WebhookReport[]>,
  ) {
    this.#environment = environment;
    this.#catalogue = catalogue;
    this.#webhooksOf = webhooksOf;
  }

  async detail(row: FlaggedRow, withArtifacts: boolean): Promise<TaskDetail> {
    const { store } = this.#environment;
    const [[summary], { task }, story, webhooks, retry, hasChildren] = await Promise.all([
      this.#catalogue.summarise([row]),
      readSnapshot(this.#environment, row, !withArtifacts),
      readTimeline(this.#environment, row),
      this.#webhooksOf(row.id),
      store.tasks.get(retryIdOf(row.id)),
      store.families.hasChildren(row.id),
    ]);
    const retryOf = task.metadata?.[RETRY_KEY];
    return {
      ...story,
      summary: summary as TaskSummary,
      task,
      generation: row.generation,
      webhooks,
      retryOf: typeof retryOf === "string" ? retryOf : undefined,
      retriedAs: retry?.id,
      hasTree: hasChildren || row.parentId !== null,
    };
  }

  async events(row: FlaggedRow, after: number): Promise<EventPage> {
    const rows = await this.#environment.store.log.events(row.id, { after, maxBytes: PAGE_BYTES });
    const generation = rows.at(-1)?.generation ?? Math.min(after, row.generation);
    return {
      events: loggedEvents(rows, after).map(parseEvent),
      generation,
      hasMore: generation < row.generation,
    };
  }

  /** The JSON of a {@link TaskExport}, in pieces: a long log is never held as one string. */
  async *export(row: FlaggedRow): AsyncGenerator<string> {
    const empty: TaskExport = { ...(await this.detail(row, true)), events: [] };
    yield JSON.stringify(empty).slice(0, -"]}".length);
    for await (const events of readEvents(this.#environment, row)) {
      yield events.map(({ generation, json }) => (generation === 1 ? json : `,${json}`)).join("");
    }
    yield "]}";
  }
}
