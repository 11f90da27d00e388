import type { ReactNode } from "react";
import { Link } from "wouter";
import { readState } from "../../src/protocol/states.ts";
import type { TreeNode } from "../../src/server/operator/api.ts";
import { useTree } from "../live/queries.ts";
import { taskAddress } from "../ui/address.ts";
import { Badge, StateBadge } from "../ui/badge.tsx";
import { Loaded } from "../ui/notices.tsx";
import { Panel, useFirst } from "../ui/panel.tsx";
import { Elapsed } from "../ui/time.tsx";
import { describeUsage } from "./usage.ts";

export function Tree({ taskId }: { taskId: string }): ReactNode {
  return (
    <Panel title="Delegation" className="tree">
      <Loaded query={useTree(taskId)}>
        {(root) => <Branches nodes={[root]} current={taskId} />}
      </Loaded>
    </Panel>
  );
}

function Branches({ nodes, current }: { nodes: TreeNode[]; current: string }): ReactNode {
  const [shown, more] = useFirst(nodes, 50);
  return (
    <>
      <ul>
        {shown.map((node) => (
          <li key={node.id}>
            <Hop node={node} current={current} />
            {node.children.length > 0 && <Branches nodes={node.children} current={current} />}
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}

function Hop({ node, current }: { node: TreeNode; current: string }): ReactNode {
  const { hop, usage } = node;
  // The child itself has more to show than its mirror.
  const id = (hop?.isLocal && hop.taskId) || node.id;
  const name = hop?.operation ?? node.agent;
  const isNews = hop?.verdict && readState(hop.verdict) !== node.state;
  const isCurrent = current === id || current === node.id;
  return (
    <Link href={taskAddress(id)} className="hop" aria-current={isCurrent || undefined}>
      <span className="grow">
        <strong>{name}</strong> {name !== node.agent && <small>{node.agent}</small>}
      </span>
      {isNews && <Badge>{hop.verdict}</Badge>}
      {hop?.cancel && !hop.cancel.isConfirmed && <Badge tone="warn">Cancel unconfirmed</Badge>}
      <small>
        <Elapsed from={node.startedAt} to={node.endedAt} /> ·{" "}
        {usage?.cost === undefined
          ? "cost unknown"
          : describeUsage({ cost: usage.cost, unreportedTasks: usage.unreportedTasks ?? 0 })}
      </small>
      <StateBadge state={node.state} />
    </Link>
  );
}
