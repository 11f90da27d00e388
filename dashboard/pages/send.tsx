import { type ReactNode, useRef } from "react";
import { Link, useLocation } from "wouter";
import type { AgentSummary, SendAction, Sent } from "../../src/server/operator/api.ts";
import { Parts } from "../content/parts.tsx";
import { draftIn, MessageFields, textIn } from "../forms/message-fields.tsx";
import { TextArea } from "../forms/text-area.tsx";
import { useFormAction } from "../live/actions.ts";
import { post } from "../live/http.ts";
import { useAgents } from "../live/queries.ts";
import { taskAddress, useAddress } from "../ui/address.ts";
import { shortId } from "../ui/format.ts";
import { Empty, Loaded, Problem } from "../ui/notices.tsx";
import { PageTitle, Panel } from "../ui/panel.tsx";

export function SendPage(): ReactNode {
  const [params] = useAddress();
  return (
    <div className="narrow">
      <PageTitle title="Send a message" />
      <Loaded query={useAgents()}>
        {(agents) => {
          const agent = agents.find(({ name }) => name === params.get("agent")) ?? agents[0];
          if (!agent)
            return (
              <Empty title="No agent is connected">
                <Link href="/inspector">Connect to one</Link>
              </Empty>
            );
          return <Composer agent={agent} names={[...new Set(agents.map(({ name }) => name))]} />;
        }}
      </Loaded>
    </div>
  );
}

function Composer({ agent, names }: { agent: AgentSummary; names: string[] }): ReactNode {
  const [params, change] = useAddress();
  const [, navigate] = useLocation();
  const element = useRef<HTMLFormElement>(null);
  const messageId = useRef<string>(undefined);
  const context = params.get("context") ?? "";

  const { onSubmit, data, error, isPending } = useFormAction(async (form) => {
    // Kept until a send succeeds, so that trying again after a lost reply starts no second task.
    // Browsers make UUIDs only on HTTPS and loopback.
    messageId.current ??= isSecureContext ? crypto.randomUUID() : undefined;
    const body: SendAction = {
      ...(await draftIn(form)),
      contextId: textIn(form, "context") || undefined,
      messageId: messageId.current,
    };
    const sent = await post<Sent>(`agents/${encodeURIComponent(agent.name)}/messages`, body);
    messageId.current = undefined;
    if ("taskId" in sent) return void navigate(taskAddress(sent.taskId));

    element.current?.reset();
    change({ context: sent.message.contextId ?? context });
    return sent.message;
  });

  const tryExample = (example: string): void => {
    const text = element.current?.elements.namedItem("text") as HTMLTextAreaElement;
    text.value = example;
    text.focus();
  };

  return (
    <>
      <form ref={element} className="panel stack" onSubmit={onSubmit}>
        <label className="field">
          <span>Agent</span>
          <select
            value={agent.name}
            onChange={({ target }) => change({ agent: target.value, context: "" })}
          >
            {names.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        <div className="notice plain stack">
          <p>{agent.description}</p>
          {agent.skills
            .filter(({ description, examples }) => examples || description !== agent.description)
            .map(({ id, name, description, examples }) => (
              <div key={id} className="buttons">
                <small>
                  <strong>{name}.</strong> {description}
                </small>
                {examples?.map((example) => (
                  <button key={example} type="button" onClick={() => tryExample(example)}>
                    {example}
                  </button>
                ))}
              </div>
            ))}
        </div>

        <MessageFields label="Message">
          <label className="field">
            <span>Metadata</span>
            <TextArea name="metadata" className="mono" placeholder="A JSON object" />
          </label>
          <label className="field">
            <span>Context</span>
            <input
              name="context"
              className="mono"
              placeholder="A new one"
              value={context}
              onChange={({ target }) => change({ context: target.value })}
            />
          </label>
        </MessageFields>
        <Problem error={error} />
        <div className="buttons">
          <button type="submit" className="primary" disabled={isPending}>
            Send
          </button>
          {context && <small>Continues the context {shortId(context)}</small>}
        </div>
      </form>
      <div aria-live="polite">
        {data && (
          <Panel title="Reply" aside={<small>The agent answered without a task</small>}>
            <Parts parts={data.parts} />
          </Panel>
        )}
      </div>
    </>
  );
}
