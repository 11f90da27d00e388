import { taskNotFound } from "../../protocol/errors.ts";
import { questionOf } from "../../protocol/extensions.ts";
import { requiredId } from "../../protocol/spelling.ts";
import type { Queue } from "../../store/leases.ts";
import type { FlaggedRow, Norms, Paging, SurveyFilter } from "../../store/survey.ts";
import type { Caller } from "../../tasks/caller.ts";
import type { Environment } from "../../tasks/core.ts";
import { openQuestion } from "../../tasks/question.ts";
import { readSnapshot } from "../../tasks/reading.ts";
import type { Inbox, InboxItem, TaskCounts, TaskPage, TaskSummary } from "./api.ts";
import { cursorOf, type ListRequest } from "./requests.ts";

const STUCK_WAIT_MS: number = 60 * 60 * 1000;
const OVERDUE_MS: number = 60 * 1000;

/** The start of the first text in some JSON, which may itself be cut short. */
const FIRST_TEXT: RegExp = /"text":"((?:[^"\\\n]|\\[^u]|\\u[\da-f]{4}){0,140})/u;

/** Every caller's tasks, listed and counted. */
export class Catalogue {
  readonly #environment: Environment;
  readonly #served: readonly Queue[];

  constructor(environment: Environment, served: readonly Queue[]) {
    this.#environment = environment;
    this.#served = served;
  }

  get norms(): Norms {
    const now = this.#environment.clock.now();
    return { askedBefore: now - STUCK_WAIT_MS, dueBefore: now - OVERDUE_MS, served: this.#served };
  }

  async find(id: string): Promise<FlaggedRow> {
    const { survey } = this.#environment.store;
    const isId = requiredId.safeParse(id).success;
    const row = isId && (await survey.get(id, this.norms));
    if (!row) throw taskNotFound(id.slice(0, 100));
    return row;
  }

  async list({ limit, cursor, ...filter }: ListRequest): Promise<TaskPage> {
    const { rows, next } = await this.#page(filter, { limit, after: cursor, order: "desc" });
    return { tasks: await this.summarise(rows), next };
  }

  async counts(request: ListRequest): Promise<TaskCounts> {
    const { survey } = this.#environment.store;
    const filter = { ...request, states: undefined };
    const [states, stuck, stranded] = await Promise.all([
      survey.countByState(filter, this.norms),
      survey.count({ ...filter, flag: "stuck" }, this.norms),
      survey.count({ ...filter, flag: "stranded" }, this.norms),
    ]);
    return {
      states: Object.fromEntries(states.map(({ state, count }) => [state, count])),
      stuck,
      stranded,
    };
  }

  async inbox({ agent, limit, cursor }: ListRequest): Promise<Inbox> {
    const filter: SurveyFilter = { agent, flag: "asking" };
    const [{ rows, next }, total] = await Promise.all([
      this.#page(filter, { limit, after: cursor, order: "asc" }),
      this.#environment.store.survey.count(filter, this.norms),
    ]);

    const items: InboxItem[] = [];
    for (const [index, task] of (await this.summarise(rows)).entries()) {
      const { message } = (await readSnapshot(this.#environment, task, true)).task.status;
      const question = questionOf(message);
      const operation = openQuestion(rows[index] as FlaggedRow)?.operation;
      if (message && question && operation)
        items.push({ task, operation, question, prompt: message.parts });
    }
    return { items, total, next };
  }

  async summarise(rows: readonly FlaggedRow[]): Promise<TaskSummary[]> {
    const openings = await this.#environment.store.survey.openings(rows.map(({ id }) => id));
    return rows.map((row) => summaryOf(row, openings.get(row.id) ?? ""));
  }

  async #page(
    filter: SurveyFilter,
    paging: Paging,
  ): Promise<{ rows: FlaggedRow[]; next?: string }> {
    const { limit } = paging;
    const rows = await this.#environment.store.survey.page(filter, this.norms, {
      ...paging,
      limit: limit + 1,
    });
    const last = rows.length > limit ? rows[limit - 1] : undefined;
    return { rows: rows.slice(0, limit), next: last && cursorOf(last) };
  }
}

function summaryOf(row: FlaggedRow, opening: string): TaskSummary {
  const { id, agent, revision, contextId, state, generation, version, createdAt, statusAt } = row;
  const { id: caller, scheme, tenant, requestedTenant } = JSON.parse(row.caller) as Caller;
  return {
    ...{ id, agent, revision, contextId, state, generation, version, createdAt, statusAt },
    ...{ caller, scheme, tenant, requestedTenant },
    isOwned: row.owner !== "",
    deadlineAt: row.deadlineAt ?? undefined,
    title: JSON.parse(`"${FIRST_TEXT.exec(opening)?.[1] ?? ""}"`) as string,
    isStuck: row.isStuck === 1,
    isStranded: row.isStranded === 1,
    parentId: row.parentId ?? undefined,
  };
}
