import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Bucket, Overview } from "../../src/server/operator/api.ts";
import { useOverview } from "../live/queries.ts";
import { PERIODS, useAddress, withQuery } from "../ui/address.ts";
import { formatDuration, formatNumber } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/notices.tsx";
import { PageTitle } from "../ui/panel.tsx";
import { COLOURS, Plot, type Series } from "../ui/plot.tsx";

function ended({ completed, failed, canceled }: Bucket): number {
  return completed + failed + canceled;
}

export function OverviewPage(): ReactNode {
  const [params, change] = useAddress();
  const period = params.get("period") ?? "1h";
  const overview = useOverview(PERIODS.get(period)?.ms ?? 3_600_000);
  return (
    <>
      <PageTitle title="Overview">
        <select
          aria-label="Time"
          value={period}
          onChange={({ target }) => change({ period: target.value })}
        >
          {[...PERIODS].map(([key, { label }]) => (
            <option key={key} value={key}>
              {label}
            </option>
          ))}
        </select>
      </PageTitle>
      <Loaded query={overview}>{(data) => <Plots {...data} />}</Loaded>
    </>
  );
}

function Plots({ agents: all, bucketMs }: Overview): ReactNode {
  const agents = all.filter(({ buckets }) => buckets.some(ended));
  const times = agents[0]?.buckets.map(({ at }) => at);
  if (!times) {
    return <Empty title="No task ended in this time">Pick a longer time, or run a task.</Empty>;
  }

  const by = (read: (bucket: Bucket) => number | undefined): Series[] =>
    agents.map(({ agent, buckets }) => ({ name: agent, values: buckets.map(read) }));
  const each = `every ${formatDuration(bucketMs)}`;
  const bars = { times, shape: "bars", format: formatNumber } as const;
  return (
    <>
      <div className="panel totals">
        <table>
          <thead>
            <tr>
              {[
                "Agent",
                "Ended",
                "Failed",
                "Mean time",
                "Longest",
                "Cost, including delegated work",
              ].map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {agents.map((agent, rank) => (
              <Totals key={agent.agent} {...agent} rank={rank} />
            ))}
          </tbody>
        </table>
      </div>
      <div className="plots">
        <Plot
          {...bars}
          title="Throughput"
          unit={`tasks ended ${each}`}
          series={by(ended)}
          blank=""
        />
        <Plot
          title="Latency"
          unit="mean time from start to end"
          times={times}
          shape="lines"
          format={formatDuration}
          series={by(({ meanMs }) => meanMs)}
          blank="Every task ended at once"
        />
        <Plot
          {...bars}
          title="Failures"
          unit={`failed or rejected ${each}`}
          series={by(({ failed }) => failed)}
          blank="No task failed"
        />
        <Plot
          {...bars}
          title="Cost"
          unit={`reported ${each}, including delegated work`}
          series={by(({ cost }) => cost)}
          blank="No task reported a cost"
        />
      </div>
    </>
  );
}

function Totals({
  agent,
  buckets,
  rank,
}: Overview["agents"][number] & { rank: number }): ReactNode {
  const sum = (read: (bucket: Bucket) => number | undefined): number =>
    buckets.reduce((total, bucket) => total + (read(bucket) ?? 0), 0);
  const hasCost = buckets.some(({ cost }) => cost !== undefined);
  return (
    <tr>
      <th scope="row">
        <span className={`swatch colour-${rank % COLOURS}`} />
        <Link href={withQuery("/", { agent })}>{agent}</Link>
      </th>
      <td>{formatNumber(sum(ended))}</td>
      <td>{formatNumber(sum(({ failed }) => failed))}</td>
      <td>{formatDuration(sum((bucket) => (bucket.meanMs ?? 0) * ended(bucket)) / sum(ended))}</td>
      <td>{formatDuration(Math.max(...buckets.map(({ maxMs }) => maxMs ?? 0)))}</td>
      <td>{hasCost ? formatNumber(sum(({ cost }) => cost)) : "–"}</td>
    </tr>
  );
}
