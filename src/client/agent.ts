import type { AgentCard, AgentInterface } from "../protocol/card.ts";
import type { CardDefect, CardReading } from "../protocol/card-defects.ts";
import type { ListPushConfigsRequest } from "../protocol/requests.ts";
import type { PushConfigPage } from "../protocol/responses.ts";
import type {
  ListTasksRequest,
  ListTasksResponse,
  Part,
  Task,
  TaskPushNotificationConfig,
} from "../protocol/types.ts";
import type { CallOptions, Calls, PushConfigKey } from "./calls.ts";
import { type CancelOptions, cancel } from "./cancel.ts";
import { checkSignature } from "./card-signature.ts";
import type { Discovery } from "./discovery.ts";
import { type Download, type DownloadOptions, download } from "./download.ts";
import { hostOf } from "./endpoint.ts";
import { invalidResponse, isTransient, RemoteError } from "./errors.ts";
import { Handle } from "./handle.ts";
import type { Http } from "./http/http.ts";
import { checkFilter, checkPushConfig } from "./names.ts";
import { unsigned } from "./reconcile.ts";
import { type Remote, remoteOf } from "./remote.ts";
import { Retries } from "./retry.ts";
import { readSaved, type SavedHandle } from "./saved.ts";
import { type Content, type SendOptions, send } from "./send.ts";
import type { Witness } from "./transport.ts";

interface Connected {
  url: string;
  found: Pick<Discovery, "card" | "raw" | "defects" | "warnings">;
  endpoint: AgentInterface;
  calls: Calls;
  http: Http;
}

/** An A2A agent, as `connect` found it. Its methods retry what is safe to retry. */
export class RemoteAgent {
  readonly url: string;
  /** The public card, until `getExtendedCard` replaces it. */
  card: AgentCard;
  /** The card as it was served, signatures and all. */
  rawCard: unknown;
  cardDefects: CardDefect[];
  readonly warnings: string[];
  /** The interface that was chosen from the card. */
  readonly endpoint: AgentInterface;
  /** The same methods with no retries, for a caller that keeps its own record of what it sent. */
  readonly calls: Calls;
  readonly #http: Http;
  #remote: Remote;
  #witness: Witness | undefined;

  constructor({ url, found, endpoint, calls, http }: Connected) {
    this.url = url;
    this.card = found.card;
    this.rawCard = found.raw;
    this.cardDefects = found.defects;
    this.warnings = found.warnings;
    this.endpoint = endpoint;
    this.calls = calls;
    this.#http = http;
    this.#remote = remoteOf(this, http.settings);
  }

  get abilities(): Pick<Remote, "streams" | "replays" | "deduplicates"> {
    const { streams, replays, deduplicates } = this.#remote;
    return { streams, replays, deduplicates };
  }

  /**
   * The same agent over the same connections, for one who must know what its own requests carry.
   * @internal
   */
  witnessedBy(witness: Witness): RemoteAgent {
    const { url, endpoint, card, rawCard: raw, cardDefects: defects, warnings } = this;
    const found = { card, raw, defects, warnings };
    const calls = this.calls.witnessedBy(witness);
    const agent = new RemoteAgent({ url, found, endpoint, calls, http: this.#http });
    agent.#witness = witness;
    // What either learns of the agent holds for both.
    Object.defineProperty(agent.#remote, "streams", {
      get: () => this.#remote.streams,
      set: (streams: boolean) => (this.#remote.streams = streams),
    });
    return agent;
  }

  /** Resolves as soon as the agent has accepted the message, so the handle has the task's id. */
  async send(content: Content, options: SendOptions = {}): Promise<Handle> {
    const { taskId, headers, signal } = options;
    if (!taskId)
      return new Handle(this.#remote, await send(this.#remote, content, options), headers);

    // The task is read first, to tell the question that this answers from the one that follows.
    const handle = await this.attach(taskId, { headers, signal });
    // It names no question, so that a repeat of the send is the same message.
    await handle.reply(content, { ...options, question: "" });
    return handle;
  }

  /** A handle on a task that exists: as it is now, by its id, or from where one was saved. */
  async attach(task: string | SavedHandle, options: CallOptions = {}): Promise<Handle> {
    const from: Omit<SavedHandle, "url"> =
      typeof task === "string" ? { taskId: task } : readSaved(task);
    const start = from.seen
      ? from
      : { events: [{ task: await this.getTask(from.taskId, options) }] };
    return new Handle(this.#remote, start, options.headers);
  }

  getTask(id: string, options: CallOptions & { historyLength?: number } = {}): Promise<Task> {
    const { historyLength } = options;
    return this.#retry(options, () => this.calls.getTask({ id, historyLength }, options));
  }

  /** One page. */
  async listTasks(
    filter: ListTasksRequest = {},
    options?: CallOptions,
  ): Promise<ListTasksResponse> {
    checkFilter(filter);
    return this.#retry(options, () => this.calls.listTasks(filter, options));
  }

  /** Every task that matches, page after page. */
  async *tasks(filter: ListTasksRequest = {}, options?: CallOptions): AsyncGenerator<Task> {
    const tokens = new Set<string>();
    for (let { pageToken } = filter; ; ) {
      const page = await this.listTasks({ ...filter, pageToken }, options);
      yield* page.tasks;

      pageToken = page.nextPageToken;
      if (!pageToken) return;
      if (tokens.has(pageToken)) throw invalidResponse("its pages of tasks go round in a circle");
      tokens.add(pageToken);
    }
  }

  /** Like `handle.cancel`, but a task that the agent does not know is TASK_NOT_FOUND. */
  cancel(id: string, options: CancelOptions = {}): Promise<Task> {
    return cancel(this.#remote, id, options);
  }

  async createPushConfig(
    config: TaskPushNotificationConfig & { taskId: string },
    options?: CallOptions,
  ): Promise<TaskPushNotificationConfig> {
    checkPushConfig(config);
    // With an id, a second try overwrites the first instead of doubling every delivery.
    const named = { ...config, id: config.id ?? crypto.randomUUID() };
    return this.#retry(options, () => this.calls.createPushConfig(named, options));
  }

  getPushConfig(key: PushConfigKey, options?: CallOptions): Promise<TaskPushNotificationConfig> {
    return this.#retry(options, () => this.calls.getPushConfig(key, options));
  }

  listPushConfigs(query: ListPushConfigsRequest, options?: CallOptions): Promise<PushConfigPage> {
    return this.#retry(options, () => this.calls.listPushConfigs(query, options));
  }

  deletePushConfig(key: PushConfigKey, options?: CallOptions): Promise<void> {
    return this.#retry(options, () => this.calls.deletePushConfig(key, options));
  }

  /** It takes the public card's place (§3.1.11). With `cardKeys`, it too must be signed. */
  async getExtendedCard(options?: CallOptions): Promise<CardReading & { raw: unknown }> {
    const reading = await this.#retry(options, () => this.calls.getExtendedCard(options));
    const { cardKeys } = this.#http.settings;
    if (cardKeys) {
      const signed = await checkSignature(reading.raw, cardKeys, this.#http, options?.signal);
      Object.assign(reading, signed);
    }

    this.card = reading.card;
    this.rawCard = reading.raw;
    this.cardDefects = reading.defects;
    this.#remote = remoteOf(this, this.#http.settings);
    return reading;
  }

  /** The content of a file part, whether it came inline or as a URL. */
  async download(part: Part, options: DownloadOptions = {}): Promise<Download> {
    const open = (file: Part): Promise<Download> =>
      this.#retry(options, () =>
        download(this.#http, hostOf(this.endpoint), file, options, this.#witness),
      );
    try {
      return await open(part);
    } catch (error) {
      if (!(error instanceof RemoteError) || isTransient(error) || !options.taskId) throw error;

      const { artifacts = [] } = await this.getTask(options.taskId, { signal: options.signal });
      const file = unsigned(part.url as string);
      const [fresh, rival] = artifacts
        .flatMap(({ parts }) => parts)
        .filter(({ url, filename }) => url && unsigned(url) === file && filename === part.filename);
      if (!fresh || rival || fresh.url === part.url) throw error;
      return open(fresh);
    }
  }

  #retry<T>(options: CallOptions | undefined, call: () => Promise<T>): Promise<T> {
    return new Retries(this.#http.settings, options?.signal).run(call);
  }
}
