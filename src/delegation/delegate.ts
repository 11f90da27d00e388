/** `task.delegate`: the failure policy, as a durable program that runs inside the parent. */

import { z } from "zod";
import { toParts } from "../agent/content.ts";
import { type Delegated, DelegationError, type Try, type Verdict } from "../agent/delegation.ts";
import { toInput } from "../agent/input.ts";
import { check } from "../agent/options.ts";
import type { Delegate, Script } from "../agent/script.ts";
import { artifactData, artifactText } from "../client/result.ts";
import type { Artifact, Message } from "../protocol/types.ts";
import type { NewTask } from "../store/rows.ts";
import { isAnonymous } from "../tasks/caller.ts";
import type { Core } from "../tasks/core.ts";
import { derivedId } from "../tasks/ids.ts";
import { Child, type Errand } from "./child.ts";
import type { Family } from "./family.ts";
import type { End } from "./hop.ts";
import { delegateOptions } from "./options.ts";
import { nextMove } from "./policy.ts";

const SUMMARIES: Readonly<Record<Verdict, string>> = {
  completed: "completed",
  unreachable: "could not be reached",
  rejected: "refused it",
  failed: "failed",
  timeout: "timed out",
  canceled: "was cancelled",
  unanswered: "got no answer",
  unknown: "outcome unknown",
  unconfirmed: "cancel unconfirmed",
  depth: "too deep",
  deadline: "out of time",
  budget: "over budget",
};

/** A derived id begins as its source does, and a context that a caller chose need not be a UUID. */
const BLANK_ID: string = "00000000-0000-7000-8000-000000000000";

/** `family` is asked for late: the runtime that it is part of is made from the agents that use this. */
export function createDelegate(family: () => Family): Delegate {
  return async (script, name, given) => {
    const { core, remotes } = family();
    const call = `task.delegate("${name}")`;
    const delegation = check(delegateOptions, given, call);
    const parts = toParts(delegation.message, `The message of ${call}`);
    const [first] = delegation.to.map((to) => remotes.label(to));
    const ids: Errand["ids"] = async (label) =>
      label === first ? { contextId: contextFor(core, script.task, delegation.contextId) } : {};
    script.claim(name);

    const { end, agent, tries } = await tryInTurn(family(), script, {
      ...delegation,
      operation: name,
      parts,
      ids,
    });
    if (end.verdict !== "completed")
      throw new DelegationError(account(name, tries), end.verdict, withLinks(core, tries));
    return resultOf(script, withLinks(core, end), agent);
  };
}

/**
 * Two callers may choose one contextId, and the child may see both under one credential. So the
 * task's own context goes on under an id that is its caller's alone.
 */
function contextFor({ vault }: Core, task: NewTask, given: string | undefined): string | undefined {
  if (given !== task.contextId || isAnonymous(task)) return given;
  return derivedId(BLANK_ID, vault.digest("delegated context", `${task.owner}\n${given}`));
}

/** Follows the policy until an agent completes the errand or there is no move left. */
export async function tryInTurn(
  family: Family,
  script: Script,
  errand: Errand,
): Promise<{ end: End; agent: string; tries: Try[] }> {
  const { operation: name, policy } = errand;
  const tries: Try[] = [];
  for (let index = 0, retries = 0; ; ) {
    const to = errand.to[index] as string;
    const agent = family.remotes.label(to);
    const hop = `${name}/${tries.length + 1}`;
    const child = new Child(family, script, hop);
    const end = await child.run(to, errand);
    if (end.verdict === "completed") return { end, agent, tries };
    tries.push({ agent, verdict: end.verdict, reason: end.reason, task: end.task });

    const move = nextMove(policy, end.verdict, child.hasAskedPerson, retries);
    if (move === "retry") {
      retries++;
      await script.sleep(`${hop}/pause`, policy.retryDelay);
    } else if (move === "next" && index + 1 < errand.to.length) {
      [index, retries] = [index + 1, 0];
    } else {
      const escalate = (): Promise<string | undefined> =>
        choose(
          script,
          `${hop}/escalation`,
          account(name, tries),
          ["retry", "give up"],
          policy.escalationTimeout,
        );
      if (move === "throw" || !policy.escalate || (await escalate()) !== "retry")
        return { end, agent, tries };
      [index, retries] = [0, 0];
    }
  }
}

/** Asks a person for one of two words. Undefined if nobody answers: silence is no approval. */
export async function choose(
  script: Script,
  name: string,
  text: string,
  words: [string, string],
  timeout: number,
): Promise<string | undefined> {
  const tidy = (typed: unknown): unknown =>
    typeof typed === "string"
      ? typed
          .toLowerCase()
          .replace(/[^\p{L}\p{N}]+/gu, " ")
          .trim()
      : typed;
  const schema = z.preprocess(tidy, z.enum(words));
  const prompt = [{ text: `${text}\nAnswer "${words[0]}" or "${words[1]}".` }];

  const settlement = await script.ask({ operation: "ask", name, prompt, timeout, schema });
  if (settlement.kind !== "answer") return undefined;
  const answer = toInput(settlement.message, script.reader);
  return schema.safeParse(answer.data ?? answer.text).data;
}

/** An agent's code sees stored files as links, never as references. */
function withLinks<T>({ files }: Core, value: T): T {
  return JSON.parse(files.links.present(JSON.stringify(value))) as T;
}

export function account(name: string, tries: readonly Try[]): string {
  const lines = tries.map(
    ({ agent, verdict, reason }) => `- ${agent}: ${SUMMARIES[verdict]}${reason && `: ${reason}`}`,
  );
  return [`"${name}" was not done. What was tried:`, ...lines].join("\n");
}

function resultOf(script: Script, { task, message, usage }: End, agent: string): Delegated {
  const artifacts = task?.artifacts ?? [];
  // Some agents put their answer in the closing message.
  const said = message ?? task?.status.message;
  const parts =
    artifacts.length > 0
      ? artifacts.flatMap((artifact: Artifact) => artifact.parts)
      : (said?.parts ?? []);

  const { text, data, files } = toInput({ parts } as Message, script.reader);
  const texts = artifacts.map(artifactText).filter(Boolean);
  return {
    text: artifacts.length > 0 ? texts.join("\n") : text,
    data: artifacts.length > 0 ? artifactData(artifacts) : data,
    files,
    artifacts,
    task,
    agent,
    usage,
  };
}
