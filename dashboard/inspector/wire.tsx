import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { WireExchange, WireLog } from "../../src/server/inspector/api.ts";
import { get } from "../live/http.ts";
import { Badge } from "../ui/badge.tsx";
import { formatMoment, plural } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/notices.tsx";
import { Disclosure, Panel, useFirst } from "../ui/panel.tsx";

export function Wire({ name }: { name: string }): ReactNode {
  const query = useQuery({
    queryKey: ["wire", name],
    queryFn: () => get<WireLog>(`connections/${encodeURIComponent(name)}/wire`),
    refetchInterval: 2000,
  });

  return (
    <Loaded query={query}>
      {({ departures, exchanges }) => (
        <>
          <Panel title="Departures from the specification">
            {departures.length === 0 && <Empty title="None seen so far" />}
            <ul className="findings departures">
              {departures.map(({ field, problem, section, count }) => (
                <li key={field + problem}>
                  <code>{field}</code> {problem} (§{section}) <small>{plural(count, "time")}</small>
                </li>
              ))}
            </ul>
          </Panel>
          <Exchanges exchanges={exchanges} />
        </>
      )}
    </Loaded>
  );
}

function Exchanges({ exchanges }: { exchanges: WireExchange[] }): ReactNode {
  const [shown, more] = useFirst(exchanges, 20);
  return (
    <Panel
      title="Wire log"
      className="wire"
      aside={<small>Newest first, with secrets masked</small>}
    >
      {shown.map((exchange) => (
        <Disclosure key={exchange.id} summary={<Summary {...exchange} />}>
          <pre className="code">{transcriptOf(exchange)}</pre>
        </Disclosure>
      ))}
      {more}
    </Panel>
  );
}

function Summary({ at, label, status, error, headersMs, totalMs }: WireExchange): ReactNode {
  const isBad = error !== undefined || (status ?? 0) >= 400;
  const first = headersMs === undefined ? "" : `${headersMs} ms to the headers, `;
  return (
    <>
      <Badge tone={isBad ? "bad" : "plain"}>{status ?? (error ? "Failed" : "Sent")}</Badge>{" "}
      <code>{label}</code>{" "}
      <small>
        {first}
        {totalMs === undefined ? "still open" : `${totalMs} ms in all`} · {formatMoment(at)}
      </small>
    </>
  );
}

function transcriptOf({
  url,
  requestHeaders,
  requestBody,
  responseBody,
  error,
}: WireExchange): string {
  const headers = Object.entries(requestHeaders).map(([name, value]) => `${name}: ${value}`);
  return [[url, ...headers].join("\n"), requestBody, responseBody, error]
    .filter(Boolean)
    .join("\n\n");
}
