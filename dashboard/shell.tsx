import { useIsFetching, useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useContext, useEffect, useState } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import icon from "./icon.svg";
import { Announce } from "./live/actions.ts";
import { type Connection, Feed, FeedStart } from "./live/feed.ts";
import { useCounts } from "./live/queries.ts";
import { InboxPage } from "./pages/inbox.tsx";
import { ConnectionPage, InspectorPage } from "./pages/inspector.tsx";
import { type LoggedIn, Logout } from "./pages/login.tsx";
import { OverviewPage } from "./pages/overview.tsx";
import { SendPage } from "./pages/send.tsx";
import { TaskPage } from "./pages/task.tsx";
import { TasksPage } from "./pages/tasks.tsx";
import { formatNumber } from "./ui/format.ts";
import { Empty, Fallback, Problem } from "./ui/notices.tsx";
import { PageTitle } from "./ui/panel.tsx";
import { ThemeSwitch } from "./ui/theme.tsx";

export function Shell({ operator, hasInspector }: LoggedIn): ReactNode {
  const [path] = useLocation();
  const [notice, setNotice] = useState("");
  const { states } = useCounts({}).data ?? {};
  const waiting =
    (states?.TASK_STATE_INPUT_REQUIRED ?? 0) + (states?.TASK_STATE_AUTH_REQUIRED ?? 0);
  const current = (is: boolean): "page" | undefined => (is ? "page" : undefined);
  // A task's tabs are one view.
  const view = path.split("/", 3).join();
  useEffect(() => void (view && scrollTo(0, 0)), [view]);

  return (
    <Announce value={setNotice}>
      <header className="top">
        <a href={`${location.pathname}${location.search}#main`} className="skip">
          Skip to the content
        </a>
        <Link href="/" className="brand">
          <img src={icon} alt="" /> Longhaul
        </Link>
        <nav aria-label="Main">
          <Link href="/" aria-current={current(path === "/" || path.startsWith("/tasks"))}>
            Tasks
          </Link>
          <Link href="/inbox" aria-current={current(path === "/inbox")}>
            Inbox {waiting > 0 && <span className="badge warn">{formatNumber(waiting)}</span>}
          </Link>
          <Link href="/overview" aria-current={current(path === "/overview")}>
            Overview
          </Link>
          <Link href="/send" aria-current={current(path === "/send")}>
            Send
          </Link>
          {hasInspector && (
            <Link href="/inspector" aria-current={current(path.startsWith("/inspector"))}>
              Inspector
            </Link>
          )}
        </nav>
        <Liveness />
        <ThemeSwitch />
        <Logout operator={operator} />
      </header>

      <main id="main">
        {notice && (
          <div className="notice warn toast" role="alert">
            <span className="grow">{notice}</span>
            <button type="button" onClick={() => setNotice("")}>
              Dismiss
            </button>
          </div>
        )}
        <Fallback key={view} to={(error) => <Problem error={error} />}>
          <Switch>
            <Route path="/" component={TasksPage} />
            <Route path="/tasks/:id/:tab?">{({ id, tab }) => <TaskPage id={id} tab={tab} />}</Route>
            <Route path="/inbox" component={InboxPage} />
            <Route path="/overview" component={OverviewPage} />
            <Route path="/send" component={SendPage} />
            {hasInspector && (
              <Route path="/inspector/:name?">
                {({ name }) => (name ? <ConnectionPage name={name} /> : <InspectorPage />)}
              </Route>
            )}
            <Route>
              <PageTitle title="Not found" />
              <Empty title="There is no such page">
                <Link href="/">See the tasks</Link>
              </Empty>
            </Route>
          </Switch>
        </Fallback>
      </main>
    </Announce>
  );
}

/** Holds the feed open, and says whether what is shown can be trusted to be current. */
function Liveness(): ReactNode {
  const client = useQueryClient();
  const start = useContext(FeedStart);
  const [connection, setConnection] = useState<Connection>("connecting");
  useEffect(() => {
    const feed = new Feed(client, start, setConnection);
    return () => feed.close();
  }, [client, start]);

  const isFailing =
    useIsFetching({ type: "active", predicate: ({ state }) => state.fetchFailureCount > 0 }) > 0;
  const isReading =
    useIsFetching({ type: "active", predicate: ({ state }) => state.dataUpdatedAt < start.at }) > 0;
  const isBehind = connection === "lost" || isFailing;
  const isLive = !isBehind && connection === "open" && !isReading;

  return (
    <div role="status" className="liveness">
      <span className={`badge state ${isBehind ? "warn" : isLive ? "good" : "plain"}`}>
        {isBehind ? "Behind" : isLive ? "Live" : "Catching up"}
      </span>
      {isBehind && (
        <p className="notice warn behind">
          The server is not answering, so this page may be out of date. It will catch up by itself.
        </p>
      )}
    </div>
  );
}
