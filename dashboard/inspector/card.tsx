import type { ReactNode } from "react";
import type { Connection } from "../../src/server/inspector/api.ts";
import { FactList } from "../task/facts.tsx";
import { Disclosure, Panel, useFirst } from "../ui/panel.tsx";

export function Card({
  connection,
  children,
}: {
  connection: Connection;
  children: ReactNode;
}): ReactNode {
  const { card, url, headerNames, warnings, problem } = connection;
  const [defects, more] = useFirst(connection.defects, 20);
  const facts: Record<string, string> = {
    Address: url,
    Version: card.version,
    Bindings: card.supportedInterfaces
      .map((each) => `${each.protocolBinding} ${each.protocolVersion}`)
      .join(", "),
    "Followed by": card.capabilities.streaming ? "streaming" : "polling",
    Skills: card.skills.map(({ name, id }) => name || id).join(", "),
    Headers: headerNames.join(", "),
  };

  return (
    <Panel title="Card" className="stack">
      {card.description && <p>{card.description}</p>}
      <FactList facts={facts} />
      {problem && <p className="notice bad">{problem}</p>}
      {defects.length + warnings.length > 0 && (
        <ul className="notice warn findings" aria-label="Defects">
          {warnings.map((warning) => (
            <li key={warning}>{warning}</li>
          ))}
          {defects.map(({ field, problem }) => (
            <li key={field + problem}>
              <code>{field}</code> {problem} (§4.4)
            </li>
          ))}
        </ul>
      )}
      {more}
      <Disclosure summary="The card, as it was read">
        <pre className="code">{JSON.stringify(card, null, 2)}</pre>
      </Disclosure>
      {children}
    </Panel>
  );
}
