import type { ReactNode } from "react";
import { Link } from "wouter";
import { questionOf } from "../../src/protocol/extensions.ts";
import { isInterrupted, isTerminal } from "../../src/protocol/states.ts";
import type { Task } from "../../src/protocol/types.ts";
import type { TaskDetail } from "../../src/server/operator/api.ts";
import { Parts } from "../content/parts.tsx";
import { Json } from "../content/text.tsx";
import { asHeld, HeldNotice, useHeld } from "../inspector/held.tsx";
import { API, statusOf, taskPath } from "../live/http.ts";
import { type Followed, useDetail, useFollowed } from "../live/queries.ts";
import { CancelButton, RetryButton } from "../task/actions.tsx";
import { Artifacts } from "../task/artifacts.tsx";
import { Conversation } from "../task/conversation.tsx";
import { Events } from "../task/events.tsx";
import { Facts } from "../task/facts.tsx";
import { Flags, STRANDED } from "../task/flags.tsx";
import { Question, Terms } from "../task/question.tsx";
import { Failure, Timeline } from "../task/timeline.tsx";
import { Tree } from "../task/tree.tsx";
import { Webhooks } from "../task/webhooks.tsx";
import { taskAddress, withQuery } from "../ui/address.ts";
import { Badge, STATE_TONES, StateBadge } from "../ui/badge.tsx";
import { shortId } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/notices.tsx";
import { PageTitle, Panel } from "../ui/panel.tsx";

const TABS: Readonly<Record<string, string>> = {
  "": "Work",
  webhooks: "Webhooks",
  events: "Events",
  json: "JSON",
};

export function TaskPage({ id, tab = "" }: { id: string; tab?: string }): ReactNode {
  const detail = useDetail(id);
  const followed = useFollowed(id);
  if (statusOf(detail.error) === 404) {
    return (
      <>
        <PageTitle title="Task not found" />
        <Empty title={`This server has no task ${id}`}>
          <p>The id may be mistyped, or the task may have been deleted.</p>
          <Link href="/">See the tasks</Link>
        </Empty>
      </>
    );
  }
  return (
    <Loaded query={detail}>
      {(known) => (
        <Loaded query={followed}>
          {(live) => <TaskView detail={known} {...live} tab={tab} />}
        </Loaded>
      )}
    </Loaded>
  );
}

function TaskView(props: Followed & { detail: TaskDetail; tab: string }): ReactNode {
  const { detail, generation, tab } = props;
  const held = useHeld(detail, props.task);
  const task = asHeld(props.task, held?.task);
  const { summary, webhooks } = detail;
  const { id, agent, contextId, parentId } = summary;
  const { state } = task.status;
  const isLost = webhooks.some((hook) => hook.state === "given up");

  return (
    <>
      <PageTitle title={summary.title || `Task ${shortId(id)}`}>
        <span className="buttons grow" aria-live="polite">
          <StateBadge state={state} />
          <Flags task={summary} />
        </span>
        <div className="buttons">
          {!isTerminal(state) && <CancelButton taskId={id} />}
          {state === "TASK_STATE_FAILED" &&
            !parentId &&
            !detail.retriedAs &&
            !detail.isInspected && <RetryButton taskId={id} />}
          {isTerminal(state) && !parentId && !summary.isOwned && (
            <Link className="button" href={withQuery("/send", { agent, context: contextId })}>
              Follow up
            </Link>
          )}
          <a className="button" href={API + taskPath(id, "export")} download>
            Export
          </a>
        </div>
      </PageTitle>
      <Facts detail={detail} />
      {held && <HeldNotice held={held} />}
      {summary.isStranded && (
        <p className="notice bad">{STRANDED}. Serve it again, or cancel the task.</p>
      )}
      <Status task={task} isMirror={parentId !== undefined} />
      {detail.error && <Failure error={detail.error} />}

      <nav className="tabs" aria-label="Views of the task">
        {Object.entries(TABS).map(([key, label]) => (
          <Link
            key={key}
            href={taskAddress(id, key)}
            aria-current={key === tab ? "page" : undefined}
          >
            {label} {key === "webhooks" && isLost && <Badge tone="bad">Given up</Badge>}
          </Link>
        ))}
      </nav>
      {tab === "webhooks" ? (
        <Webhooks taskId={id} webhooks={webhooks} />
      ) : tab === "events" ? (
        <Events taskId={id} generation={generation} />
      ) : tab === "json" ? (
        <Panel title="The task as JSON">
          <Json value={held?.task ?? task} />
        </Panel>
      ) : (
        <div className="columns">
          <div>
            {detail.hasTree && !detail.isInspected && <Tree taskId={id} />}
            <Artifacts task={task} />
          </div>
          <div>
            <Conversation task={task} />
            <Timeline entries={detail.timeline} />
          </div>
        </div>
      )}
    </>
  );
}

/** What the task last said: its open question, its progress, or why it ended. */
function Status({ task, isMirror }: { task: Task; isMirror: boolean }): ReactNode {
  const { state, message } = task.status;
  if (!message) return null;

  // A mirror's question is answered through the task that delegated.
  const question = isInterrupted(state) && !isMirror && questionOf(message);
  if (!question) {
    return (
      <div className={`notice ${STATE_TONES[state]}`}>
        <Parts parts={message.parts} />
      </div>
    );
  }
  return (
    <Panel title="Waiting for you" className="question" aside={<Terms question={question} />}>
      <Question
        taskId={task.id}
        question={question}
        prompt={message.parts}
        wantsCredential={state === "TASK_STATE_AUTH_REQUIRED"}
      />
    </Panel>
  );
}
