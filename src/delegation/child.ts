import { DelegationError } from "../agent/delegation.ts";
import type { Chore, Script } from "../agent/script.ts";
import { LINEAGE_KEY, type Lineage } from "../protocol/lineage.ts";
import type { Message, Part } from "../protocol/types.ts";
import type { NewTask } from "../store/rows.ts";
import type { Caller } from "../tasks/caller.ts";
import type { Settlement } from "../tasks/checkpoints.ts";
import { submittedEvent } from "../tasks/events.ts";
import { derivedId } from "../tasks/ids.ts";
import { patiently } from "../tasks/patience.ts";
import { anchor, traceHeaders } from "../tasks/tracing.ts";
import type { Family } from "./family.ts";
import {
  type End,
  type Forwarded,
  type Instruction,
  type Intent,
  MIRRORS,
  note,
  type Pause,
  REMOTE_KEY,
  type RemoteInfo,
  type Report,
  reportName,
} from "./hop.ts";
import type { Delegation } from "./options.ts";

/** What each hop of one delegation is to do. */
export interface Errand extends Omit<Delegation, "message" | "contextId"> {
  operation: string;
  parts: Part[];
  /** The message's own list. */
  extensions?: string[];
  request?: Forwarded;
  /** The ids to send, which only the agent that issued them knows. */
  ids(label: string): Promise<Pick<Message, "contextId" | "referenceTaskIds">>;
  /** The child's artifacts and progress are the parent's own. */
  passesThrough?: boolean;
  /** The child is only watched: nothing is added to its message, and no policy cancels it. */
  observes?: boolean;
  /** The child exists already, with this id. */
  follows?: string;
}

/** One hop, from the parent's side: it starts the mirror, and carries questions up and answers down. */
export class Child {
  hasAskedPerson: boolean = false;
  readonly #family: Family;
  readonly #script: Script;
  readonly #hop: string;
  readonly #mirror: NewTask;
  /** How many reports have been taken. */
  #taken: number = 0;
  #coming: Promise<Report> | undefined;

  constructor(family: Family, script: Script, hop: string) {
    const { id: parentId, owner, caller, network, contextId } = script.task;
    this.#family = family;
    this.#script = script;
    this.#hop = hop;
    this.#mirror = {
      ...MIRRORS,
      id: derivedId(parentId, hop),
      parentId,
      owner,
      caller,
      network,
      contextId,
      createdAt: family.core.clock.now(),
      deadlineAt: null,
      partialArtifacts: "keep",
    };
  }

  /** From the first commit to the last report. */
  async run(to: string, errand: Errand): Promise<End> {
    await this.start(to, errand);
    for (;;) {
      const report = await this.next();
      if (report.kind === "ended") return report;
      if (report.kind === "paused") await this.relay(report);
    }
  }

  start(to: string, errand: Errand): Promise<void> {
    const { delegationDepth } = this.#family.core.limits;
    if (this.#script.lineage.depth >= delegationDepth) {
      const limit = `the limit of ${delegationDepth} (limits.delegationDepth)`;
      throw new DelegationError(
        `Delegating "${errand.operation}" would go deeper than ${limit}`,
        "depth",
        [],
      );
    }
    return this.#script.once(`${this.#hop}/start`, (chore) => this.#create(to, errand, chore));
  }

  /** The next report, without taking it. */
  peek(): Promise<Report> {
    this.#coming ??= this.#script
      .signal(reportName(this.#hop, this.#taken + 1))
      .then((json) => JSON.parse(json) as Report);
    return this.#coming;
  }

  async next(): Promise<Report> {
    const report = await this.peek();
    this.#coming = undefined;
    this.#taken++;
    this.hasAskedPerson ||= report.kind === "paused";
    return report;
  }

  /** Asks the parent's own caller, for as long as the child is still asking. */
  async relay({ operation, prompt, jsonSchema, timeout }: Pause): Promise<void> {
    const name = `${this.#hop}/question-${this.#taken}`;
    const asked = this.#script.ask({ operation, name, prompt, jsonSchema, timeout });
    const settlement = await Promise.race([asked, this.peek().then(() => undefined)]);
    if (settlement) await this.answer(settlement);
    else this.#script.withdraw(name);
  }

  /** Settles the pause that was last reported. */
  answer(settlement: Settlement): Promise<void> {
    const send = (): Promise<unknown> =>
      this.#family.signals.send(this.#mirror, [note(instructionFor(this.#taken, settlement))]);
    return this.#script.once(`${this.#hop}/answer-${this.#taken}`, ({ patience }) =>
      patiently(send, patience),
    );
  }

  /** The mirror's first commit is the intent. Its ids follow from the parent's, so it is made once. */
  async #create(to: string, errand: Errand, { patience, remainingBudget }: Chore): Promise<void> {
    const { core, remotes, turns } = this.#family;
    await turns.take();
    const { operation, skill, timeout, request, passesThrough, observes, follows, policy } = errand;
    const { task: parent } = this.#script;
    const label = remotes.label(to);
    const { span, stored } = anchor(`delegate ${operation}`, this.#mirror, traceHeaders(parent), {
      "longhaul.remote": label,
    });
    const mirror = { ...this.#mirror, trace: stored };

    const { contextId, referenceTaskIds } = await patiently(() => errand.ids(label), patience);
    const least = Math.min(errand.budget ?? Infinity, remainingBudget ?? Infinity);
    const budget = least === Infinity ? undefined : least;
    const message: Message = {
      messageId: derivedId(mirror.id, "message"),
      role: "ROLE_USER",
      parts: await core.files.absorb(mirror.id, errand.parts, patience, parent.owner),
      referenceTaskIds,
      extensions: errand.extensions,
      metadata: observes
        ? errand.metadata
        : { ...errand.metadata, [LINEAGE_KEY]: this.#lineage(budget) },
    };

    const { connectTries, cancelTimeout, questionTimeout } = policy;
    const intent: Intent = {
      kind: "intent",
      target: remotes.target(to),
      hop: this.#hop,
      parentHasBudget: remainingBudget !== undefined,
      deadlineAt: parent.deadlineAt ?? undefined,
      ...{ label, operation, skill, contextId, request, passesThrough, observes, follows },
      ...{ timeout, budget, connectTries, cancelTimeout, questionTimeout },
    };
    const info: RemoteInfo = { agent: label, operation, taskId: follows };
    const submitted = submittedEvent(mirror, message, { [REMOTE_KEY]: info });
    await this.#family.launch(mirror, submitted, intent, patience);
    span.end();
  }

  #lineage(budget: number | undefined): Lineage {
    const { task, lineage } = this.#script;
    return {
      depth: lineage.depth + 1,
      deadline: task.deadlineAt === null ? undefined : new Date(task.deadlineAt).toISOString(),
      budget,
      // Never the name that came with the message, which would go out under this server's credentials.
      onBehalfOf: (JSON.parse(task.caller) as Caller).id,
    };
  }
}

function instructionFor(report: number, settlement: Settlement): Instruction {
  if (settlement.kind === "answer")
    return { kind: "answer", report, content: { message: settlement.message } };
  if (settlement.kind === "secret") {
    return { kind: "answer", report, content: { secret: settlement.name, form: settlement.form } };
  }
  return {
    kind: "stop",
    by: "its parent",
    verdict: "unanswered",
    reason: "Its question was not answered in time",
  };
}
