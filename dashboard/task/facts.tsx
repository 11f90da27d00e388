import type { ReactNode } from "react";
import { Link } from "wouter";
import { isTerminal } from "../../src/protocol/states.ts";
import { usageOf } from "../../src/protocol/usage.ts";
import type { TaskDetail } from "../../src/server/operator/api.ts";
import { taskAddress, withQuery } from "../ui/address.ts";
import { formatMoment, shortId } from "../ui/format.ts";
import { Elapsed, TimeLeft } from "../ui/time.tsx";
import { describeUsage } from "./usage.ts";

export function Facts({ detail }: { detail: TaskDetail }): ReactNode {
  const { summary, task } = detail;
  const { agent, caller, contextId, createdAt, deadlineAt } = summary;
  const endedAt = isTerminal(summary.state) ? summary.statusAt : undefined;
  const filter = (name: string, value: string, text = value): ReactNode => (
    <Link href={withQuery("/", { [name]: value })} title={`Tasks with the ${name} ${value}`}>
      {text}
    </Link>
  );
  const other = (id: string | undefined): ReactNode =>
    id && <Link href={taskAddress(id)}>{shortId(id)}</Link>;

  const facts: Record<string, ReactNode> = {
    Agent: filter("agent", agent),
    Revision: summary.revision,
    Caller: caller && filter("caller", caller),
    "Authenticated by": summary.scheme,
    Tenant: summary.tenant,
    "Unverified tenant": summary.requestedTenant,
    Context: contextId && filter("context", contextId, shortId(contextId)),
    Started: formatMoment(createdAt),
    Time: <Elapsed from={createdAt} to={endedAt} />,
    Deadline: deadlineAt && !endedAt && <TimeLeft until={deadlineAt} />,
    Usage: describeUsage(usageOf(task.metadata) ?? {}),
    "Delegated by": other(summary.parentId),
    "Retry of": other(detail.retryOf),
    "Retried as": other(detail.retriedAs),
    Id: <span className="mono whole">{summary.id}</span>,
  };
  return <FactList facts={facts} />;
}

/** Those with no value are left out. */
export function FactList({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
