import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import type { Connection, ConnectionList } from "../../src/server/inspector/api.ts";
import { Card } from "../inspector/card.tsx";
import { ConnectForm } from "../inspector/connect-form.tsx";
import { RemoteTaskList } from "../inspector/remote-tasks.tsx";
import { Wire } from "../inspector/wire.tsx";
import { get } from "../live/http.ts";
import { withQuery } from "../ui/address.ts";
import { Badge } from "../ui/badge.tsx";
import { plural } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/notices.tsx";
import { Disclosure, PageTitle, Panel } from "../ui/panel.tsx";

function connectionAddress(name: string): string {
  return `/inspector/${encodeURIComponent(name)}`;
}

function useConnections(): UseQueryResult<Connection[]> {
  return useQuery({
    queryKey: ["connections"],
    queryFn: async () => (await get<ConnectionList>("connections")).connections,
  });
}

export function InspectorPage(): ReactNode {
  const [, navigate] = useLocation();
  return (
    <div className="narrow">
      <PageTitle title="Inspector" />
      <Loaded query={useConnections()}>
        {(connections) =>
          connections.map(({ name, url, card, defects }) => (
            <article key={name} className="panel">
              <header>
                <h2 className="grow">
                  <Link href={connectionAddress(name)}>{card.name || name}</Link>
                </h2>
                {defects.length > 0 && (
                  <Badge tone="warn">{plural(defects.length, "defect")}</Badge>
                )}
              </header>
              <small className="mono whole">{url}</small>
            </article>
          ))
        }
      </Loaded>
      <Panel title="Connect to an agent">
        <ConnectForm onConnected={({ name }) => navigate(connectionAddress(name))} />
      </Panel>
    </div>
  );
}

export function ConnectionPage({ name }: { name: string }): ReactNode {
  return (
    <Loaded query={useConnections()}>
      {(connections) => {
        const connection = connections.find((each) => each.name === name);
        if (!connection) return <Empty title="There is no such connection" />;
        return (
          <>
            <PageTitle title={connection.card.name || name}>
              <span className="grow" />
              <Link href={withQuery("/", { agent: name })}>Tasks opened here</Link>
              <Link href={withQuery("/send", { agent: name })}>Send a message</Link>
            </PageTitle>
            <Card connection={connection}>
              <Disclosure summary="Read the card again, or change the credentials">
                <ConnectForm name={name} />
              </Disclosure>
            </Card>
            <RemoteTaskList name={name} />
            <Wire name={name} />
          </>
        );
      }}
    </Loaded>
  );
}
