import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Inbox, InboxItem } from "../../src/server/operator/api.ts";
import { usePages } from "../live/queries.ts";
import { CancelButton } from "../task/actions.tsx";
import { describeCaller } from "../task/caller.ts";
import { Flags } from "../task/flags.tsx";
import { Question, Terms } from "../task/question.tsx";
import { taskAddress } from "../ui/address.ts";
import { plural, shortId } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/notices.tsx";
import { PageTitle } from "../ui/panel.tsx";
import { Ago } from "../ui/time.tsx";

export function InboxPage(): ReactNode {
  const pages = usePages<Inbox>("inbox", { limit: 20 });
  const total = pages.data?.[0]?.total;
  return (
    <div className="narrow">
      <PageTitle title="Inbox">
        {!!total && (
          <span className="muted">{plural(total, "question")}, the longest wait first</span>
        )}
      </PageTitle>
      <Loaded query={pages}>
        {(data) => {
          const items = data.flatMap((page) => page.items);
          if (items.length > 0) return items.map((item) => <Item key={item.task.id} {...item} />);
          return (
            <Empty title="Nothing is waiting for you">
              When a task asks a question or needs a credential, it appears here.
            </Empty>
          );
        }}
      </Loaded>
      {pages.readMore && (
        <button type="button" className="more" onClick={pages.readMore}>
          Show more
        </button>
      )}
    </div>
  );
}

function Item({ task, operation, question, prompt }: InboxItem): ReactNode {
  return (
    <article className="panel question">
      <header>
        <div className="grow">
          <h2>
            <Link href={taskAddress(task.id)}>{task.title || `Task ${shortId(task.id)}`}</Link>
          </h2>
          <small>
            {task.agent} · for {describeCaller(task)} · asked <Ago time={task.statusAt} />
          </small>
        </div>
        <Flags task={task} />
        <Terms question={question} />
        <CancelButton taskId={task.id} />
      </header>
      <Question
        taskId={task.id}
        question={question}
        prompt={prompt}
        wantsCredential={operation === "authorize"}
      />
    </article>
  );
}
