/** `task.delegate`: the failure policy, as a durable program that runs inside the parent. */

import { z } from "zod";
import { toParts } from "../agent/content.ts";
import { type Delegated, DelegationError, type Try, type Verdict } from "../agent/delegation.ts";
import { toInput } from "../agent/input.ts";
import { check } from "../agent/options.ts";
import type { Delegate, Script } from "../agent/script.ts";
import { artifactText } from "../client/result.ts";
import type { Artifact, Message } from "../protocol/types.ts";
import { Child, type Family } from "./child.ts";
import type { End } from "./hop.ts";
import { type Delegation, delegateOptions } from "./options.ts";
import { nextMove } from "./policy.ts";

const choice: z.ZodType<string> = z.preprocess(
  (answer) =>
    typeof answer === "string"
      ? answer
          .toLowerCase()
          .replace(/[^a-z]+/g, " ")
          .trim()
      : answer,
  z.enum(["retry", "give up"]),
);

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

/** `family` is asked for late: the runtime that it is part of is made from the agents that use this. */
export function createDelegate(family: () => Family): Delegate {
  return async (script, name, given) => {
    const { core, remotes } = family();
    const call = `task.delegate("${name}")`;
    const delegation = check(delegateOptions, given, call);
    const parts = toParts(delegation.message, `The message of ${call}`);
    const agents = delegation.to.map((to) => ({ to, label: remotes.label(to) }));
    const { policy } = delegation;
    script.claim(name);

    const { delegationDepth } = core.limits;
    if (script.lineage.depth >= delegationDepth) {
      const limit = `the limit of ${delegationDepth} (limits.delegationDepth)`;
      throw new DelegationError(`Delegating "${name}" would go deeper than ${limit}`, "depth", []);
    }

    const tries: Try[] = [];
    for (let index = 0, retries = 0; ; ) {
      const { to, label } = agents[index] as (typeof agents)[number];
      const hop = `${name}/${tries.length + 1}`;
      const child = new Child(family(), script, hop);
      const contextId = index === 0 ? delegation.contextId : undefined;
      const end = await child.run(name, to, parts, { ...delegation, contextId });
      if (end.verdict === "completed") return resultOf(script, end, label);
      tries.push({ agent: label, verdict: end.verdict, reason: end.reason, task: end.task });

      const move = nextMove(policy, end.verdict, child.hasAskedPerson, retries);
      if (move === "retry") {
        retries++;
        await script.sleep(`${hop}/pause`, policy.retryDelay);
      } else if (move === "next" && index + 1 < agents.length) {
        [index, retries] = [index + 1, 0];
      } else if (
        move !== "throw" &&
        (await escalate(script, hop, account(name, tries), delegation))
      ) {
        [index, retries] = [0, 0];
      } else {
        throw new DelegationError(account(name, tries), end.verdict, tries);
      }
    }
  };
}

/** True if a person says to try again. Nothing else does: silence is no approval. */
async function escalate(
  script: Script,
  hop: string,
  tried: string,
  { policy }: Delegation,
): Promise<boolean> {
  if (!policy.escalate) return false;
  const settlement = await script.ask({
    operation: "ask",
    name: `${hop}/escalation`,
    prompt: [{ text: `${tried}\nAnswer "retry" or "give up".` }],
    timeout: policy.escalationTimeout,
    schema: choice,
  });
  if (settlement.kind !== "answer") return false;

  const { text, data } = toInput(settlement.message, script.reader);
  return choice.safeParse(data ?? text).data === "retry";
}

function account(name: string, tries: readonly Try[]): string {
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
    data,
    files,
    artifacts,
    task,
    agent,
    usage,
  };
}
