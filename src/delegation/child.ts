import type { Chore, Script } from "../agent/script.ts";
import { LINEAGE_KEY, type Lineage } from "../protocol/lineage.ts";
import type { Message, Part } from "../protocol/types.ts";
import type { NewTask } from "../store/rows.ts";
import type { Caller } from "../tasks/caller.ts";
import type { Settlement } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import { submittedEvent } from "../tasks/events.ts";
import { derivedId } from "../tasks/ids.ts";
import { patiently } from "../tasks/patience.ts";
import type { Signals } from "../tasks/signals.ts";
import {
  type End,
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
import type { Remotes } from "./remotes.ts";

/** What parents and mirrors on one node share. */
export interface Family {
  core: Core;
  signals: Signals;
  remotes: Remotes;
  /** A mirror is waiting in the store. */
  wake(): void;
}

/** One hop, from the parent's side: it starts the mirror, and carries questions up and answers down. */
export class Child {
  hasAskedPerson: boolean = false;
  readonly #family: Family;
  readonly #script: Script;
  readonly #hop: string;
  readonly #mirror: NewTask;

  constructor(family: Family, script: Script, hop: string) {
    const { id: parentId, owner, caller, contextId } = script.task;
    this.#family = family;
    this.#script = script;
    this.#hop = hop;
    this.#mirror = {
      ...MIRRORS,
      id: derivedId(parentId, hop),
      parentId,
      owner,
      caller,
      contextId,
      createdAt: family.core.clock.now(),
      deadlineAt: null,
      partialArtifacts: "keep",
    };
  }

  async run(operation: string, to: string, parts: Part[], delegation: Delegation): Promise<End> {
    await this.#script.once(`${this.#hop}/start`, (chore) =>
      this.#start(operation, to, parts, delegation, chore),
    );

    let report = await this.#report(1);
    for (let number = 1; report.kind !== "ended"; number++) {
      const next = this.#report(number + 1);
      if (report.kind === "paused") await this.#relay(number, report, next);
      report = await next;
    }
    return report;
  }

  /** The mirror's first commit is the intent. Its ids follow from the parent's, so it is made once. */
  async #start(
    operation: string,
    to: string,
    parts: Part[],
    delegation: Delegation,
    chore: Chore,
  ): Promise<void> {
    const { core, remotes, wake } = this.#family;
    const { skill, contextId, timeout, policy } = delegation;
    const { patience, remainingBudget } = chore;
    const { task: parent } = this.#script;
    const mirror = this.#mirror;

    const least = Math.min(delegation.budget ?? Infinity, remainingBudget ?? Infinity);
    const budget = least === Infinity ? undefined : least;
    const message: Message = {
      messageId: derivedId(mirror.id, "message"),
      role: "ROLE_USER",
      parts: await core.files.absorb(mirror.id, parts, patience),
      metadata: { ...delegation.metadata, [LINEAGE_KEY]: this.#lineage(budget) },
    };

    const label = remotes.label(to);
    const { connectTries, cancelTimeout, questionTimeout } = policy;
    const intent: Intent = {
      ...{
        label,
        operation,
        skill,
        contextId,
        timeout,
        budget,
        connectTries,
        cancelTimeout,
        questionTimeout,
      },
      kind: "intent",
      target: remotes.target(to),
      hop: this.#hop,
      reportsCost: remainingBudget !== undefined,
    };
    const info: RemoteInfo = { agent: label, operation };
    const events = [submittedEvent(mirror, message, { [REMOTE_KEY]: info })];

    // First, so that however the parent ends, its children are looked for.
    await patiently(() => core.store.families.markParent(parent.id), patience);
    const write = { create: mirror, events, checkpoints: [note(intent)] };
    await patiently(() => core.committer.commit(mirror, () => write), patience);
    wake();
  }

  #lineage(budget: number | undefined): Lineage {
    const { task, lineage } = this.#script;
    return {
      depth: lineage.depth + 1,
      deadline: task.deadlineAt === null ? undefined : new Date(task.deadlineAt).toISOString(),
      budget,
      onBehalfOf: lineage.onBehalfOf ?? (JSON.parse(task.caller) as Caller).id,
    };
  }

  async #report(number: number): Promise<Report> {
    const json = await this.#script.signal(reportName(this.#hop, number));
    return JSON.parse(this.#family.core.files.links.present(json)) as Report;
  }

  /** Asks the parent's own caller, for as long as the child is still asking. */
  async #relay(report: number, pause: Pause, next: Promise<Report>): Promise<void> {
    const { operation, prompt, jsonSchema, timeout } = pause;
    const name = `${this.#hop}/question-${report}`;
    this.hasAskedPerson = true;

    const asked = this.#script.ask({ operation, name, prompt, jsonSchema, timeout });
    const settlement = await Promise.race([asked, next.then(() => undefined)]);
    if (!settlement) return this.#script.withdraw(name);

    const { signals } = this.#family;
    const instruction = note(instructionFor(report, settlement));
    await this.#script.once(`${name}/pass-on`, ({ patience }) =>
      patiently(() => signals.send(this.#mirror, [instruction]), patience),
    );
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
