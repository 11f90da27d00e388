import type { ReactNode } from "react";
import { Link } from "wouter";
import type { TaskState } from "../../src/protocol/types.ts";
import type { TaskCounts, TaskPage } from "../../src/server/operator/api.ts";
import { type Filter, useAgents, useCounts, usePages } from "../live/queries.ts";
import { STRANDED, STUCK } from "../task/flags.tsx";
import { PERIODS, useAddress } from "../ui/address.ts";
import { STATE_TONES, type Tone } from "../ui/badge.tsx";
import { formatNumber, STATE_NAMES } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/notices.tsx";
import { PageTitle } from "../ui/panel.tsx";
import { TaskList } from "./task-list.tsx";

export function TasksPage(): ReactNode {
  const [params] = useAddress();
  const given = (name: string): string | undefined => params.get(name)?.trim() || undefined;
  const scope: Filter = {
    id: given("id"),
    agent: given("agent"),
    contextId: given("context"),
    caller: given("caller"),
    period: PERIODS.get(given("period") ?? "")?.ms,
  };
  const flag = given("flag") as Filter["flag"];
  const pages = usePages<TaskPage>("tasks", { ...scope, state: given("state"), flag, limit: 100 });

  return (
    <>
      <PageTitle title="Tasks">
        <Link href="/send" className="button primary">
          Send a message
        </Link>
      </PageTitle>
      <Counts counts={useCounts(scope).data} />
      <Filters />
      <Loaded query={pages}>
        {(data) => {
          if (data[0]?.tasks.length) return <TaskList pages={data} readMore={pages.readMore} />;
          return params.size > 0 ? (
            <Empty title="No task matches">
              <Link href="/">Clear the filters</Link>
            </Empty>
          ) : (
            <Empty title="No tasks yet">
              <p>Tasks appear here as they arrive, from any A2A client.</p>
              <Link href="/send">Start the first one</Link>
            </Empty>
          );
        }}
      </Loaded>
    </>
  );
}

function Counts({ counts }: { counts: TaskCounts | undefined }): ReactNode {
  const [params, change] = useAddress();
  const states = (Object.keys(STATE_NAMES) as TaskState[]).filter(
    (state) => state !== "TASK_STATE_UNSPECIFIED",
  );

  const chip = (label: string, tone: Tone, count = 0, state = "", flag = ""): ReactNode => {
    const isOn = (params.get("state") ?? "") === state && (params.get("flag") ?? "") === flag;
    if (flag && count === 0 && !isOn) return null;
    return (
      <button
        key={label}
        type="button"
        className={`count ${count > 0 ? tone : "none"} ${flag && "flag"}`}
        title={{ stuck: STUCK, stranded: STRANDED }[flag]}
        aria-pressed={isOn}
        onClick={() => change(isOn ? { state: "", flag: "" } : { state, flag })}
      >
        <strong>{counts ? formatNumber(count) : "–"}</strong> {label}
      </button>
    );
  };

  const total = states.reduce((sum, state) => sum + (counts?.states[state] ?? 0), 0);
  return (
    <fieldset className="counts" aria-label="Tasks by state">
      {chip("All", "plain", total)}
      {chip("Stuck", "bad", counts?.stuck, "", "stuck")}
      {chip("Stranded", "bad", counts?.stranded, "", "stranded")}
      {states.map((state) =>
        chip(STATE_NAMES[state], STATE_TONES[state], counts?.states[state], state),
      )}
    </fieldset>
  );
}

function Filters(): ReactNode {
  const [params, change] = useAddress();
  const served = useAgents().data?.map(({ name }) => name) ?? [];
  const agents = new Set([...served, ...params.getAll("agent")]);
  const bound = (name: string, label: string) => ({
    "aria-label": label,
    value: params.get(name) ?? "",
    onChange: ({ target }: { target: { value: string } }) => change({ [name]: target.value }),
  });

  return (
    <search className="filters">
      <input type="search" placeholder="Search by task id" {...bound("id", "Task id")} />
      <select {...bound("agent", "Agent")}>
        <option value="">All agents</option>
        {[...agents].map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <select {...bound("period", "Time")}>
        <option value="">Any time</option>
        {[...PERIODS].map(([key, { label }]) => (
          <option key={key} value={key}>
            {label}
          </option>
        ))}
      </select>
      <input type="search" placeholder="Context" {...bound("context", "Context")} />
      <input type="search" placeholder="Caller" {...bound("caller", "Caller")} />
    </search>
  );
}
