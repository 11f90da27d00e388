import { memo, type ReactNode } from "react";
import { isInterrupted } from "../../src/protocol/states.ts";
import type { Message, Task } from "../../src/protocol/types.ts";
import { Parts } from "../content/parts.tsx";
import { Json } from "../content/text.tsx";
import { Disclosure, Panel, useFirst } from "../ui/panel.tsx";

export function Conversation({ task }: { task: Task }): ReactNode {
  const { state, message } = task.status;
  const open = isInterrupted(state) && message ? [message] : [];
  const [messages, more] = useFirst([...(task.history ?? []), ...open], 100);
  return (
    <Panel title="Conversation">
      <ol className="conversation">
        {messages.map((each, index) => (
          <Turn key={index} message={each} answerer={index > 0 ? answererOf(each) : undefined} />
        ))}
      </ol>
      {more}
    </Panel>
  );
}

/** The server sets this on an answer that is not the caller's. On a first message, anyone could. */
function answererOf({ metadata }: Message): string | undefined {
  const { id } = Object(metadata?.["urn:longhaul:answered-by"]);
  return typeof id === "string" ? id : undefined;
}

const Turn = memo(({ message, answerer }: { message: Message; answerer?: string }): ReactNode => {
  const isCaller = message.role === "ROLE_USER";
  return (
    <li className={isCaller ? "caller" : "agent"}>
      <small>{isCaller ? (answerer ?? "Caller") : "Agent"}</small>
      <Parts parts={message.parts} isSource={isCaller} />
      {message.metadata && (
        <Disclosure summary="Metadata">
          <Json value={message.metadata} />
        </Disclosure>
      )}
    </li>
  );
});
