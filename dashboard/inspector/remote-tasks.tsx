import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Link, useLocation } from "wouter";
import type { Follow, RemoteTasks } from "../../src/server/inspector/api.ts";
import type { Acted } from "../../src/server/operator/api.ts";
import { textIn } from "../forms/message-fields.tsx";
import { useFormAction } from "../live/actions.ts";
import { get, post } from "../live/http.ts";
import { taskAddress, withQuery } from "../ui/address.ts";
import { StateBadge } from "../ui/badge.tsx";
import { Empty, Loaded, Problem } from "../ui/notices.tsx";
import { Panel } from "../ui/panel.tsx";
import { Ago } from "../ui/time.tsx";

const POLL_MS: number = 5000;

/** What the agent lists, wherever it was started. Opening one begins to follow it. */
export function RemoteTaskList({ name }: { name: string }): ReactNode {
  const path = `connections/${encodeURIComponent(name)}`;
  const [, navigate] = useLocation();
  const [cursor, setCursor] = useState<string>();
  const query = useQuery({
    queryKey: ["remote", name, cursor],
    queryFn: () => get<RemoteTasks>(`${path}/tasks`, { cursor }),
    refetchInterval: ({ state }) => (state.data?.problem ? 6 * POLL_MS : POLL_MS),
  });

  const { onSubmit, error } = useFormAction(async (form) => {
    const body: Follow = { taskId: textIn(form, "taskId") };
    navigate(taskAddress((await post<Acted>(`${path}/follow`, body)).taskId));
  });

  return (
    <Panel title="The agent's tasks" className="stack">
      <Loaded query={query}>
        {({ tasks, next, problem }) => (
          <form className="stack" onSubmit={onSubmit}>
            {problem && (
              <p className="notice plain">
                It gives no list. {problem}.{" "}
                <Link href={withQuery("/", { agent: name })}>See those known here</Link>
              </p>
            )}
            {!problem && tasks.length === 0 && <Empty title="It lists no tasks" />}
            {tasks.map(({ id, state, statusAt, title }) => (
              <div key={id} className="buttons remote-task">
                <StateBadge state={state} />
                <span className="grow">{title || id}</span>
                {statusAt && (
                  <small>
                    <Ago time={statusAt} />
                  </small>
                )}
                <button type="submit" name="taskId" value={id} aria-label={`Open ${title || id}`}>
                  Open
                </button>
              </div>
            ))}
            {(next ?? cursor) && (
              <button type="button" className="more" onClick={() => setCursor(next)}>
                {next ? "Older tasks" : "Back to the newest"}
              </button>
            )}
          </form>
        )}
      </Loaded>
      <form className="buttons" onSubmit={onSubmit}>
        <input
          name="taskId"
          className="mono grow"
          aria-label="A task's id"
          placeholder="Or a task's id"
          required
        />
        <button type="submit">Open by id</button>
      </form>
      <Problem error={error} />
    </Panel>
  );
}
