/** A gateway's task: approval, then one or more hops, then whatever the agent behind it came to. */

import type { Try } from "../../agent/delegation.ts";
import { createHandler } from "../../agent/handler.ts";
import type { Delegate, Script } from "../../agent/script.ts";
import { OUTCOME_KEY } from "../../protocol/extensions.ts";
import { textOf } from "../../protocol/message.ts";
import type { Artifact } from "../../protocol/types.ts";
import type { Core } from "../../tasks/core.ts";
import type { Ending } from "../../tasks/events.ts";
import type { Handler } from "../../tasks/handler.ts";
import { Child, type Errand } from "../child.ts";
import { account, choose, tryInTurn } from "../delegate.ts";
import type { Family } from "../family.ts";
import type { End } from "../hop.ts";
import { delegateOptions } from "../options.ts";
import { gather } from "./gather.ts";
import { mapIds, requireMapped } from "./ids.ts";
import { keepRequest, keptRequest } from "./request.ts";
import type { Route } from "./routes.ts";

export function gatewayHandler(core: Core, family: () => Family, route: Route): Handler {
  const { agent } = route;
  const delegate: Delegate = async (script) => {
    const isApproved = route.approvals.length === 0 || (await approve(script, route));
    if (!isApproved)
      return script.end({ state: "TASK_STATE_REJECTED", reason: "The call was not approved" });
    return script.end(await forward(family(), script, route));
  };

  return {
    ...createHandler(core, { agent, delegate, queues: {} }),
    mayTurnOutBare: true,
    keep: (request, envelope) => keepRequest(agent, request, envelope),
    vet: (owner, message) => requireMapped(core, { owner, agent: agent.name }, message),
  };
}

async function approve(script: Script, { approvals, settings }: Route): Promise<boolean> {
  const asked = textOf(script.message.parts).slice(0, 1000);
  const prompt = `Calling ${approvals.join(", ")} needs approval. The request is:\n${asked}`;
  return (
    (await choose(script, "approval", prompt, ["yes", "no"], settings.questionTimeout)) === "yes"
  );
}

async function forward(
  family: Family,
  script: Script,
  { upstreams, settings }: Route,
): Promise<Ending> {
  const { mode, retries, timeout, questionTimeout } = settings;
  const { task, message } = script;
  const errand: Errand = {
    ...delegateOptions.parse({
      to: upstreams.map(({ to }) => to),
      message: "",
      metadata: message.metadata,
      timeout,
      policy: { retries, questionTimeout, escalate: false },
    }),
    operation: "forward",
    parts: message.parts,
    extensions: message.extensions,
    request: keptRequest(script.checkpoints),
    ids: (label) => mapIds(family.core, task, message, label),
    // What one try streams could not be taken back for the next, so only a lone try streams.
    passesThrough: upstreams.length === 1 && retries === 0,
  };

  if (mode !== "gather" || errand.passesThrough) {
    const { end, tries } = await tryInTurn(family, script, errand);
    const named = tries.map((each) => ({
      ...each,
      agent: upstreams.find(({ to }) => family.remotes.label(to) === each.agent)?.name ?? "",
    }));
    return endingOf(end, publicAccount(named));
  }

  const children = new Map(
    upstreams.map(({ name }) => [name, new Child(family, script, `forward/${name}`)]),
  );
  await Promise.all(upstreams.map(({ name, to }) => children.get(name)?.start(to, errand)));
  return gathered(await gather(script, children), [...children.keys()]);
}

/** What went wrong on the way may name addresses and ids behind the gateway. It stays in the mirror. */
function publicAccount(tries: readonly (Try & Pick<End, "isOwnEnding">)[]): string {
  const told = tries.map((each) => {
    return each.isOwnEnding || ["timeout", "unanswered"].includes(each.verdict)
      ? each
      : { ...each, reason: "" };
  });
  return account("forward", told);
}

/** The agent's own ending, unchanged, if it had one. */
export function endingOf({ verdict, task, message, isOwnEnding }: End, tried: string): Ending {
  if (message) {
    return { state: "TASK_STATE_COMPLETED", message, metadata: { [OUTCOME_KEY]: "message" } };
  }

  const artifacts = task?.artifacts;
  if (task && isOwnEnding && !["timeout", "unanswered"].includes(verdict))
    return { state: task.status.state, message: task.status.message, artifacts };
  return {
    state: verdict === "rejected" ? "TASK_STATE_REJECTED" : "TASK_STATE_FAILED",
    reason: tried,
    artifacts,
  };
}

/** Every agent's artifacts, under its name. The task completes only if all of theirs did. */
function gathered(ends: ReadonlyMap<string, End>, names: readonly string[]): Ending {
  const results = names.map((agent) => ({ agent, ...(ends.get(agent) as End) }));
  const artifacts = results.flatMap(({ agent, verdict, task, message }): Artifact[] => {
    const said = verdict === "completed" ? (message ?? task?.status.message) : undefined;
    const own = task?.artifacts ?? (said ? [{ artifactId: "message", parts: said.parts }] : []);
    return own.map((each) => ({
      ...each,
      artifactId: `${agent}/${each.artifactId}`,
      name: `${agent}/${each.name ?? each.artifactId}`,
    }));
  });

  const failures = results.filter(({ verdict }) => verdict !== "completed");
  if (failures.length === 0) return { state: "TASK_STATE_COMPLETED", artifacts };
  return { state: "TASK_STATE_FAILED", reason: publicAccount(failures), artifacts };
}
