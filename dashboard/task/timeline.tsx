import type { ReactNode } from "react";
import type { Action, ErrorReport, TimelineEntry } from "../../src/server/operator/api.ts";
import { PlainText } from "../content/text.tsx";
import { STATE_TONES, type Tone } from "../ui/badge.tsx";
import { formatDuration, formatMoment, STATE_NAMES } from "../ui/format.ts";
import { Disclosure, Panel, useFirst } from "../ui/panel.tsx";
import { describeUsage } from "./usage.ts";

const DEEDS: Readonly<Record<Action, string>> = {
  send: "Sent",
  answer: "Answered",
  credential: "Credential supplied",
  cancel: "Cancelled",
  retry: "Retried",
  redrive: "Webhooks redriven",
};

const OPERATIONS: Readonly<Record<string, string>> = {
  ask: "Question",
  authorize: "Sign-in",
  delegate: "Delegation",
};

const HOP: RegExp = /^(.*)\/(\d+)\/(start|report|answer)(?:-\d+)?$/s;

const STAGES: Readonly<Record<string, string>> = {
  start: "Delegated",
  report: "Heard back about",
  answer: "Passed an answer to",
};

function describe(entry: TimelineEntry): [tone: Tone, what: string, detail?: string] {
  switch (entry.kind) {
    case "state":
      return [STATE_TONES[entry.state], STATE_NAMES[entry.state], entry.text];
    case "step": {
      const { operation, name, outcome, error, usage } = entry;
      // A delegation records each try as NAME/TRY/start, and then as numbered reports.
      const [, hop, attempt, stage] = HOP.exec(operation === "delegate" ? name : "") ?? [];
      if (stage && outcome === "done") {
        const what = `${STAGES[stage]} “${hop}”`;
        return ["plain", attempt === "1" ? what : `${what}, try ${attempt}`];
      }

      const noun = OPERATIONS[operation] ?? operation.replace(/^./, (first) => first.toUpperCase());
      const tone = outcome === "failed" || outcome === "expired" ? "bad" : "good";
      return [
        tone,
        `${noun} “${name}” ${outcome}`,
        error?.message ?? (usage && describeUsage(usage)),
      ];
    }
    case "retry": {
      const pause = formatDuration(entry.until - entry.at);
      return [
        "warn",
        `Step “${entry.name}” failed, to be tried again in ${pause}`,
        entry.error.message,
      ];
    }
    case "wait":
      return ["plain", `Sleeping in “${entry.name}”`, `Until ${formatMoment(entry.until)}`];
    case "escalation":
      return ["warn", `Question “${entry.name}” escalated to ${entry.queue}`];
    case "recovery":
      return ["warn", "Recovered after a crash"];
    case "action":
      return ["busy", `${DEEDS[entry.action]} by ${entry.by}`, entry.detail];
  }
}

/** Newest first, so that the present is in view however long the task has run. */
export function Timeline({ entries }: { entries: TimelineEntry[] }): ReactNode {
  const [shown, more] = useFirst(entries.toReversed(), 30);
  const start = entries[0]?.at ?? 0;
  return (
    <Panel title="Timeline">
      <ol className="timeline">
        {shown.map((entry, index) => {
          const [tone, what, detail] = describe(entry);
          return (
            <li key={entries.length - index} className={tone}>
              <span className="grow">
                {what}
                {detail && <small>{detail}</small>}
              </span>
              <time title={formatMoment(entry.at)}>+{formatDuration(entry.at - start)}</time>
            </li>
          );
        })}
      </ol>
      {more}
    </Panel>
  );
}

export function Failure({ error }: { error: ErrorReport }): ReactNode {
  return (
    <Panel title="The error" className="failure" aside={<small>Callers are not shown this</small>}>
      <p className="plain-text">
        <strong>{error.name}:</strong> {error.message} {error.code && <code>{error.code}</code>}
      </p>
      {error.stack && (
        <Disclosure summary="Stack">
          <PlainText text={error.stack} isCode />
        </Disclosure>
      )}
    </Panel>
  );
}
