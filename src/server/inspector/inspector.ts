import { randomUUID } from "node:crypto";
import { readAddress, shown } from "../../client/address.ts";
import type { RemoteAgent } from "../../client/agent.ts";
import { connect, discover } from "../../client/connect.ts";
import { hasCode } from "../../client/errors.ts";
import { nameFor } from "../../delegation/gateway/routes.ts";
import { Mask } from "../../delegation/mask.ts";
import { FOLLOW_KEY } from "../../delegation/observer.ts";
import type { Observed } from "../../delegation/remotes.ts";
import { type Spelling, secretsOfAddress, secretsOfCredentials } from "../../delegation/secrets.ts";
import type { AgentCard } from "../../protocol/card.ts";
import { explain, LonghaulError, ProtocolError } from "../../protocol/errors.ts";
import { canonicalJson } from "../../protocol/json.ts";
import { textOf } from "../../protocol/message.ts";
import { isTerminal } from "../../protocol/states.ts";
import type { SendMessageRequest, Task } from "../../protocol/types.ts";
import type { TaskRow } from "../../store/rows.ts";
import type { Core } from "../../tasks/core.ts";
import type { Connect, Connection, Held, RemoteTask, RemoteTasks, WireLog } from "./api.ts";
import { copyOf, hideAuthorizations, originalOf } from "./copies.ts";
import { WireTap } from "./wire-tap.ts";

const SETTING: string = "inspector connections";

const MAX_FORMER_HEADERS: number = 50;

const UNSEEN: string =
  "The agent is called by gRPC, which the wire log does not show, and which is not checked for departures";

/** As it is stored: sealed, since its address and headers may hold secrets. */
type Saved = Connection & Access & { authorized?: string[] };

type Open = Saved & { tap: WireTap; mask: Mask; agent?: RemoteAgent };

interface Access {
  address: string;
  headers: Record<string, string>;
  /** The agent's tasks may still quote these. */
  formerHeaders: Record<string, string>[];
}

/** Makes an agent of ours that shows another's tasks, and is called by no one but an operator. */
export type Observe = (name: string, description: string, remote: Observed) => void;

interface Reach {
  credentials: Record<string, string> | undefined;
  fetch: typeof fetch;
  binding: string | undefined;
}

/** The agents that an operator has pointed this server at. */
export class Inspector {
  readonly #core: Core;
  readonly #reserved: readonly string[];
  readonly #observe: Observe;
  readonly #open: Map<string, Open> = new Map();
  #saving: Promise<unknown> = Promise.resolve();

  /** `reserved` are the names of the server's own agents and remotes. */
  constructor(core: Core, reserved: readonly string[], observe: Observe) {
    this.#reserved = reserved;
    this.#core = core;
    this.#observe = observe;
  }

  /** Takes up the stored connections, so that their tasks resume, and adds those at `urls`. */
  async restore(urls: readonly string[]): Promise<void> {
    const { store, vault } = this.#core;
    const sealed = await store.settings.setOnce(SETTING, vault.seal(SETTING, "[]"));
    for (const saved of JSON.parse(vault.unseal(SETTING, sealed)) as Saved[])
      this.#begin(saved, new WireTap(saved.authorized));
    for (const url of urls) if (!this.#at(url)) await this.connect({ url });
  }

  list(): Connection[] {
    return [...this.#open.values()].map(
      ({ name, url, headerNames, card, defects, warnings, problem }) => ({
        name,
        url,
        headerNames,
        card,
        defects,
        warnings,
        problem,
      }),
    );
  }

  /** A card with defects is still a connection: showing what is wrong with it is the point. */
  async connect({ headers, ...which }: Connect): Promise<Connection> {
    const address =
      "name" in which
        ? this.#named(which.name).address
        : await forOperator(async () => readAddress(which.url).href);
    const known = this.#at(address);
    const given = { headers: headers ?? known?.headers ?? {}, tap: known?.tap ?? new WireTap() };
    const options = { ...reach(given), attempts: 1 };

    const formerHeaders = [...(known?.formerHeaders ?? [])];
    if (known && headers && canonicalJson(headers) !== canonicalJson(known.headers))
      formerHeaders.push(known.headers);
    const access = {
      address,
      headers: given.headers,
      formerHeaders: formerHeaders.slice(-MAX_FORMER_HEADERS),
    };
    const mask = maskFor(access);

    const { card, defects, warnings } = await forOperator(() => discover(address, options), mask);
    const problem = await connect(address, { ...options, binding: tappedBinding(card) }).then(
      (agent) => {
        warnings.splice(0, Infinity, ...agent.warnings);
        if (agent.endpoint.protocolBinding === "GRPC") warnings.push(UNSEEN);
        return undefined;
      },
      explain,
    );
    const said = mask.value({ card, defects, warnings, problem });
    const name = known?.name ?? nameFor(said.card.name, [...this.#reserved, ...this.#open.keys()]);
    const headerNames = Object.keys(given.headers);
    const url = shown(new URL(address));
    this.#begin({ name, url, headerNames, ...access, ...said }, given.tap);

    await this.#save();
    return this.list().find((each) => each.name === name) as Connection;
  }

  wire(name: string): WireLog {
    return this.#named(name).tap.log();
  }

  async tasks(name: string, pageToken: string | undefined): Promise<RemoteTasks> {
    const open = this.#named(name);
    try {
      const agent = await client(open);
      const page = await agent.listTasks({ pageToken, pageSize: 50 });
      return {
        tasks: page.tasks.map((task) => summaryOf(task, open.mask)),
        next: page.nextPageToken || undefined,
      };
    } catch (error) {
      if (!(error instanceof LonghaulError)) throw error;
      return { tasks: [], problem: open.mask.text(explain(error)) };
    }
  }

  /** The task here that shows the agent's, or else the send that makes one. */
  async following(name: string, taskId: string): Promise<TaskRow | SendMessageRequest> {
    const open = this.#named(name);
    const task = await forOperator(async () => (await client(open)).getTask(taskId), open.mask);
    const copy = await copyOf(this.#core, name, taskId);
    // One that has ended here alone follows nothing any more.
    if (copy && (!isTerminal(copy.state) || copy.state === task.status.state)) return copy;

    const parts = task.history?.[0]?.parts.length
      ? open.mask.value(open.mask.parts(task.history[0].parts))
      : [{ text: `Task ${taskId}` }];
    return {
      message: {
        messageId: randomUUID(),
        role: "ROLE_USER",
        parts,
        contextId: task.contextId || undefined,
      },
      metadata: { [FOLLOW_KEY]: taskId },
    };
  }

  shows(task: TaskRow): boolean {
    return this.#open.has(task.agent);
  }

  async held(copy: TaskRow): Promise<Held> {
    const open = this.#named(copy.agent);
    const { taskId, contextId } = (await originalOf(this.#core, copy)) ?? {};
    if (taskId === undefined) return { contextId };
    try {
      const original = await (await client(open)).getTask(taskId);
      const task = await hideAuthorizations(this.#core, copy, open.mask.task(original));
      return { taskId, contextId: original.contextId, task };
    } catch (error) {
      if (!(error instanceof LonghaulError)) throw error;
      return { taskId, contextId, problem: open.tap.mask.text(explain(error)) };
    }
  }

  /**
   * Asks the agent itself, so that the page shows what the agent then does, a refusal included.
   * False if there is nobody to ask, and the task can only be ended here.
   */
  async cancel(task: TaskRow): Promise<boolean> {
    const open = this.#open.get(task.agent);
    const id = open && (await originalOf(this.#core, task))?.taskId;
    if (!open || id === undefined) return false;

    return forOperator(async () => {
      try {
        await (await client(open)).cancel(id);
        return true;
      } catch (error) {
        if (hasCode(error, "UNREACHABLE", "TASK_NOT_FOUND")) return false;
        throw error;
      }
    }, open.mask);
  }

  #begin(saved: Saved, tap: WireTap): void {
    const { name, address, card } = saved;
    const open = { ...saved, tap, mask: maskFor(saved) };
    const { password, searchParams } = new URL(address);
    const values = [saved.headers, ...saved.formerHeaders].flatMap((each) => Object.values(each));
    tap.conceal(secretsOf(saved), [password, ...searchParams.values(), ...values]);
    tap.save = (): Promise<unknown> => this.#save();
    this.#open.set(name, open);
    this.#observe(name, card.description || name, {
      url: address,
      formerCredentials: saved.formerHeaders,
      ...reach(open),
    });
  }

  /** One at a time, each with the list as it then is. */
  #save(): Promise<unknown> {
    const { store, vault } = this.#core;
    const save = async (): Promise<unknown> => {
      const json = JSON.stringify(
        [...this.#open.values()].map(
          ({ tap, mask: _m, agent: _c, ...saved }): Saved => ({
            ...saved,
            authorized: tap.authorized,
          }),
        ),
      );
      return store.settings.replace(
        SETTING,
        (await store.settings.get(SETTING)) as string,
        vault.seal(SETTING, json),
      );
    };
    return (this.#saving = this.#saving.then(save, save));
  }

  #at(typed: string): Open | undefined {
    const { href } = readAddress(typed);
    return [...this.#open.values()].find(({ address }) => address === href);
  }

  #named(name: string): Open {
    const open = this.#open.get(name);
    if (open) return open;
    throw new ProtocolError(
      "METHOD_NOT_FOUND",
      `There is no connection named "${name.slice(0, 100)}"`,
    );
  }
}

function reach({ headers, tap, card }: Pick<Open, "headers" | "tap"> & Partial<Open>): Reach {
  const credentials = Object.keys(headers).length > 0 ? headers : undefined;
  return { credentials, fetch: tap.fetch, binding: card && tappedBinding(card) };
}

function secretsOf({ address, headers, formerHeaders }: Access): Spelling[] {
  return [
    ...secretsOfAddress(new URL(address)),
    ...[headers, ...formerHeaders].flatMap((each) => secretsOfCredentials(each)),
  ];
}

function maskFor(access: Access): Mask {
  const secrets = secretsOf(access);
  return new Mask(() => secrets);
}

/** gRPC does not pass the wire tap, so a card that offers it is held to HTTP, if it offers that too. */
function tappedBinding({ supportedInterfaces }: AgentCard): string | undefined {
  const offers = supportedInterfaces
    .filter(({ protocolVersion }) => !protocolVersion.startsWith("0."))
    .map(({ protocolBinding }) => protocolBinding.toUpperCase());
  if (!offers.includes("GRPC")) return undefined;
  return offers.find((each) => each === "JSONRPC" || each === "HTTP+JSON");
}

/** Someone is waiting at the page, so nothing is tried twice. */
async function client(open: Open): Promise<RemoteAgent> {
  open.agent ??= await connect(open.address, { ...reach(open), attempts: 1 });
  return open.agent;
}

/** The agent's own 401 must not look like the operator's, and the client's errors are worth reading. */
async function forOperator<T>(call: () => Promise<T>, mask?: Mask): Promise<T> {
  try {
    return await call();
  } catch (error) {
    if (!(error instanceof LonghaulError)) throw error;
    throw new ProtocolError("INVALID_PARAMS", mask?.text(error.message) ?? error.message, {
      hint: error.hint,
    });
  }
}

function summaryOf({ id, status, history }: Task, mask: Mask): RemoteTask {
  const title = textOf(mask.parts(history?.[0]?.parts ?? [])).slice(0, 200);
  return {
    id,
    state: status.state,
    statusAt: Date.parse(status.timestamp ?? "") || undefined,
    title,
  };
}
