import type { ReactNode } from "react";
import { Link } from "wouter";
import type { TaskEvent } from "../../src/protocol/types.ts";
import { Json } from "../content/text.tsx";
import { useEvents } from "../live/queries.ts";
import { taskAddress, useAddress } from "../ui/address.ts";
import { formatNumber, STATE_NAMES } from "../ui/format.ts";
import { Loaded } from "../ui/notices.tsx";
import { Disclosure, Panel } from "../ui/panel.tsx";

const PAGE: number = 100;

export function Events({ taskId, generation }: { taskId: string; generation: number }): ReactNode {
  const [params] = useAddress();
  const after = Math.max(0, Math.floor(Number(params.get("after"))) || 0);
  const query = useEvents(taskId, after);
  const events = query.data?.events.slice(0, PAGE) ?? [];
  const end = after + events.length;
  const link = (label: string, to: number): ReactNode => (
    <Link href={`${taskAddress(taskId, "events")}?after=${Math.max(0, to)}`}>{label}</Link>
  );

  const paging = (
    <span className="buttons paging">
      <small>
        {formatNumber(after + 1)}–{formatNumber(end)} of {formatNumber(Math.max(end, generation))}
      </small>
      {after > 0 && link("Earlier", after - PAGE)}
      {end < generation && link("Later", end)}
      {end < generation && link("Latest", generation - PAGE)}
    </span>
  );
  return (
    <Panel title="Raw events" aside={events.length > 0 && paging}>
      <Loaded query={query}>{() => <EventList events={events} after={after} />}</Loaded>
    </Panel>
  );
}

function EventList({ events, after }: { events: TaskEvent[]; after: number }): ReactNode {
  return (
    <ol className="events">
      {events.map((event, index) => (
        <li key={after + index}>
          <Disclosure
            summary={
              <>
                <span className="mono number">{after + index + 1}</span>{" "}
                <span className="mono kind">{Object.keys(event)[0]}</span> {gistOf(event)}
              </>
            }
          >
            <Json value={event} />
          </Disclosure>
        </li>
      ))}
    </ol>
  );
}

function gistOf(event: TaskEvent): string {
  if ("artifactUpdate" in event) {
    const { artifactId, parts } = event.artifactUpdate.artifact;
    return `${artifactId}: ${parts[0]?.text?.slice(0, 120) ?? "…"}`;
  }
  const { state, message } = ("task" in event ? event.task : event.statusUpdate).status;
  return [STATE_NAMES[state], message?.parts[0]?.text?.slice(0, 120)].filter(Boolean).join(": ");
}
