import { type ReactNode, useState } from "react";
import { isIncomplete } from "../../src/protocol/reducer.ts";
import { isTerminal } from "../../src/protocol/states.ts";
import type { Artifact, Task } from "../../src/protocol/types.ts";
import { save } from "../content/links.tsx";
import { Parts } from "../content/parts.tsx";
import { Badge } from "../ui/badge.tsx";
import { Empty } from "../ui/notices.tsx";
import { Panel, useFirst } from "../ui/panel.tsx";

export function Artifacts({ task }: { task: Task }): ReactNode {
  const [artifacts, more] = useFirst(task.artifacts ?? [], 20);
  if (artifacts.length === 0) {
    return isTerminal(task.status.state) ? (
      <Empty title="No artifacts">The task ended without publishing any.</Empty>
    ) : (
      <Empty title="No artifacts yet">They appear here as the agent writes them.</Empty>
    );
  }
  return (
    <>
      {artifacts.map((artifact) => (
        <ArtifactView key={artifact.artifactId} artifact={artifact} />
      ))}
      {more}
    </>
  );
}

function ArtifactView({ artifact }: { artifact: Artifact }): ReactNode {
  const { parts, description } = artifact;
  const name = artifact.name || artifact.artifactId;
  const [isSource, setSource] = useState(false);
  const isText = parts.every((part) => part.text !== undefined);
  const isData = parts.length === 1 && parts[0]?.data !== undefined;
  const content = (): string =>
    isText ? parts.map((part) => part.text).join("") : JSON.stringify(parts[0]?.data, null, 2);

  const tools = (
    <span className="buttons">
      {isIncomplete(artifact) && (
        <Badge tone="warn" title="The step that writes it has not finished">
          Incomplete
        </Badge>
      )}
      {isText && (
        <button
          type="button"
          className="quiet"
          aria-pressed={isSource}
          onClick={() => setSource(!isSource)}
        >
          Source
        </button>
      )}
      {(isText || isData) && (
        <button type="button" className="quiet" onClick={() => save(content(), name)}>
          Download
        </button>
      )}
    </span>
  );
  return (
    <Panel title={name} aside={tools} className="artifact">
      {description && <p className="muted">{description}</p>}
      <Parts parts={parts} name={name} isSource={isSource} />
    </Panel>
  );
}
