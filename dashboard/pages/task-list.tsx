import { useWindowVirtualizer } from "@tanstack/react-virtual";
import { type ReactNode, useEffect, useMemo, useState } from "react";
import { Link } from "wouter";
import { isTerminal } from "../../src/protocol/states.ts";
import type { TaskPage, TaskSummary } from "../../src/server/operator/api.ts";
import { describeCaller } from "../task/caller.ts";
import { Flags } from "../task/flags.tsx";
import { taskAddress } from "../ui/address.ts";
import { StateBadge } from "../ui/badge.tsx";
import { shortId } from "../ui/format.ts";
import { Ago, Elapsed } from "../ui/time.tsx";

/** Draws only the rows in view, and reads the next page as the end comes near. */
export function TaskList(props: { pages: TaskPage[]; readMore?: () => void }): ReactNode {
  const { pages, readMore } = props;
  const tasks = useMemo(() => pages.flatMap((page) => page.tasks), [pages]);
  const [list, setList] = useState<HTMLElement | null>(null);
  const scrollMargin = list?.offsetTop ?? 0;
  const virtual = useWindowVirtualizer({
    count: tasks.length,
    estimateSize: () => 46,
    overscan: 12,
    scrollMargin,
  });

  const rows = virtual.getVirtualItems();
  const isNearEnd = (rows.at(-1)?.index ?? 0) >= tasks.length - 10;
  useEffect(() => {
    if (isNearEnd) readMore?.();
  }, [isNearEnd, readMore]);

  return (
    <div className="panel task-list">
      <div className="row head" aria-hidden="true">
        {["State", "Task", "Agent", "Caller", "Id", "Time", "Updated"].map((name) => (
          <span key={name}>{name}</span>
        ))}
      </div>
      <ul ref={setList} aria-label="Tasks" style={{ height: virtual.getTotalSize() }}>
        {rows.map(({ index, start }) => {
          const task = tasks[index] as TaskSummary;
          return (
            <li
              key={task.id}
              ref={virtual.measureElement}
              data-index={index}
              style={{ top: start - scrollMargin }}
            >
              <Row task={task} />
            </li>
          );
        })}
      </ul>
    </div>
  );
}

function Row({ task }: { task: TaskSummary }): ReactNode {
  const isFlagged = task.isStuck || task.isStranded;
  return (
    <Link href={taskAddress(task.id)} className={isFlagged ? "row flagged" : "row"}>
      <span>
        <StateBadge state={task.state} />
      </span>
      <span className="title">
        <Flags task={task} /> {task.title || <small>No text</small>}
      </span>
      <span>{task.agent}</span>
      <span>{describeCaller(task)}</span>
      <span className="mono">{shortId(task.id)}</span>
      <span>
        <Elapsed from={task.createdAt} to={isTerminal(task.state) ? task.statusAt : undefined} />
      </span>
      <span>
        <Ago time={task.statusAt} />
      </span>
    </Link>
  );
}
