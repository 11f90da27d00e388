import type { ReactNode } from "react";
import type { RedriveAction, WebhookReport } from "../../src/server/operator/api.ts";
import { post, taskPath } from "../live/http.ts";
import { Badge, type Tone } from "../ui/badge.tsx";
import { formatMoment } from "../ui/format.ts";
import { Empty } from "../ui/notices.tsx";
import { Panel } from "../ui/panel.tsx";
import { ActionButton } from "./actions.tsx";

const STATES: Readonly<Record<WebhookReport["state"], [Tone, string]>> = {
  idle: ["good", "Up to date"],
  delivering: ["busy", "Delivering"],
  retrying: ["warn", "Retrying"],
  "given up": ["bad", "Given up"],
};

export function Webhooks(props: { taskId: string; webhooks: WebhookReport[] }): ReactNode {
  const { taskId, webhooks } = props;
  if (webhooks.length === 0) {
    return <Empty title="No webhooks">The caller has not asked for push notifications.</Empty>;
  }

  return webhooks.map(({ id, url, state, delivered, nextTryAt, attempts }) => {
    const [tone, label] = STATES[state];
    const body: RedriveAction = { webhookId: id };
    return (
      <Panel key={id} title={url} aside={<Badge tone={tone}>{label}</Badge>} className="stack">
        <p className="muted">
          {delivered > 0
            ? `Nothing is owed up to event ${delivered}.`
            : "Nothing is delivered yet."}
          {state === "retrying" && nextTryAt && ` The next try is at ${formatMoment(nextTryAt)}.`}
        </p>
        {state === "given up" && (
          <ActionButton label="Redrive" act={() => post(taskPath(taskId, "redrive"), body)} />
        )}
        <table>
          <thead>
            <tr>
              <th>Attempt at</th>
              <th>Event</th>
              <th>Outcome</th>
            </tr>
          </thead>
          <tbody>
            {attempts.toReversed().map(({ at, generation, status, error }, index) => (
              <tr key={index}>
                <td>{formatMoment(at)}</td>
                <td>{generation ?? "Ownership check"}</td>
                <td>{error ?? `HTTP ${status}`}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </Panel>
    );
  });
}
