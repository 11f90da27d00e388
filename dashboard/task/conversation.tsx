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
          <Turn key={index} message={each} />
        ))}
      </ol>
      {more}
    </Panel>
  );
}

const Turn = memo(({ message }: { message: Message }): ReactNode => {
  const isCaller = message.role === "ROLE_USER";
  return (
    <li className={isCaller ? "caller" : "agent"}>
      <small>{isCaller ? "Caller" : "Agent"}</small>
      <Parts parts={message.parts} isSource={isCaller} />
      {message.metadata && (
        <Disclosure summary="Metadata">
          <Json value={message.metadata} />
        </Disclosure>
      )}
    </li>
  );
});
