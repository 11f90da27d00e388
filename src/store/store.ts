import { AccountQueries } from "./accounts.ts";
import { ActionQueries } from "./actions.ts";
import type { Adapter, Hints } from "./adapter.ts";
import { BlobQueries } from "./blobs/catalogue.ts";
import { DatabaseShelf } from "./blobs/database.ts";
import type { Shelf } from "./blobs/shelf.ts";
import type { Commit, Outcome } from "./commit.ts";
import { DeliveryQueries } from "./deliveries.ts";
import { FamilyQueries } from "./families.ts";
import { LeaseQueries } from "./leases.ts";
import { LogQueries } from "./log.ts";
import { RemainsQueries } from "./remains.ts";
import { RetentionQueries } from "./retention.ts";
import { SendQueries } from "./sends.ts";
import { SettingQueries } from "./settings.ts";
import { StatisticQueries } from "./statistics.ts";
import { SurveyQueries } from "./survey.ts";
import { TaskQueries } from "./tasks.ts";
import { WebhookQueries } from "./webhooks.ts";

/** One write path, and the queries beside it, over any adapter. */
export class Store {
  readonly tasks: TaskQueries;
  readonly log: LogQueries;
  readonly leases: LeaseQueries;
  readonly sends: SendQueries;
  readonly settings: SettingQueries;
  readonly blobs: BlobQueries;
  readonly shelf: Shelf;
  readonly retention: RetentionQueries;
  readonly remains: RemainsQueries;
  readonly webhooks: WebhookQueries;
  readonly deliveries: DeliveryQueries;
  readonly families: FamilyQueries;
  readonly survey: SurveyQueries;
  readonly statistics: StatisticQueries;
  readonly actions: ActionQueries;
  readonly accounts: AccountQueries;
  readonly hints: Hints | undefined;
  readonly time: Adapter["time"];
  readonly #adapter: Adapter;

  constructor(adapter: Adapter) {
    this.tasks = new TaskQueries(adapter);
    this.log = new LogQueries(adapter);
    this.leases = new LeaseQueries(adapter);
    this.sends = new SendQueries(adapter);
    this.settings = new SettingQueries(adapter);
    this.blobs = new BlobQueries(adapter);
    this.shelf = new DatabaseShelf(adapter);
    this.retention = new RetentionQueries(adapter);
    this.remains = new RemainsQueries(adapter);
    this.webhooks = new WebhookQueries(adapter);
    this.deliveries = new DeliveryQueries(adapter);
    this.families = new FamilyQueries(adapter);
    this.survey = new SurveyQueries(adapter);
    this.statistics = new StatisticQueries(adapter);
    this.actions = new ActionQueries(adapter);
    this.accounts = new AccountQueries(adapter);
    this.hints = adapter.hints;
    this.time = adapter.time;
    this.#adapter = adapter;
  }

  /** See {@link Adapter.commit}. */
  commit(batch: readonly Commit[]): Promise<Outcome[]> {
    return this.#adapter.commit(batch);
  }

  close(): Promise<void> {
    return this.#adapter.close();
  }
}
