import { type MouseEvent, type ReactNode, useMemo, useRef, useState } from "react";
import type { QuestionInfo } from "../../src/protocol/extensions.ts";
import type { Part } from "../../src/protocol/types.ts";
import type { AnswerAction, CredentialAction } from "../../src/server/operator/api.ts";
import { Parts } from "../content/parts.tsx";
import { draftIn, MessageFields, textIn } from "../forms/message-fields.tsx";
import { fieldFor, valueIn } from "../forms/schema.ts";
import { choiceLabel, SchemaField } from "../forms/schema-field.tsx";
import { useFormAction } from "../live/actions.ts";
import { post, taskPath } from "../live/http.ts";
import { Badge } from "../ui/badge.tsx";
import { Problem } from "../ui/notices.tsx";
import { TimeLeft } from "../ui/time.tsx";
import { useSteadiness } from "./steadiness.ts";

/** Up to this many choices are buttons, so that an approval takes one click. */
const MOST_BUTTONS: number = 5;

interface Props {
  taskId: string;
  question: QuestionInfo;
  prompt: Part[];
  wantsCredential: boolean;
}

export function Terms({ question }: { question: QuestionInfo }): ReactNode {
  return (
    <span className="terms">
      {question.queue && <Badge tone="warn">Escalated to {question.queue}</Badge>}
      <TimeLeft until={Date.parse(question.expiresAt)} />
    </span>
  );
}

/** Keyed by the question, so that what was typed for one is never sent to the next. */
export function Question(props: Props): ReactNode {
  return (
    <div className="stack">
      <Parts parts={props.prompt} />
      <AnswerForm key={props.question.name} {...props} />
    </div>
  );
}

function AnswerForm({ taskId, question, wantsCredential }: Props): ReactNode {
  const field = useMemo(() => fieldFor(question.schema, "Answer"), [question.schema]);
  const guided = wantsCredential ? "credential" : question.schema && "schema";
  const [isFree, setFree] = useState(false);
  const mode = isFree ? undefined : guided;
  const hasButtons =
    mode === "schema" && field.kind === "choice" && field.choices.length <= MOST_BUTTONS;

  const { onSubmit, error, isPending } = useFormAction(async (form) => {
    if (mode === "credential") {
      const body: CredentialAction = {
        question: question.name,
        credential: textIn(form, "secret"),
      };
      return post(taskPath(taskId, "credential"), body);
    }
    const parts = mode ? [partFor(valueIn(form, field))] : (await draftIn(form)).parts;
    const body: AnswerAction = { question: question.name, parts };
    return post(taskPath(taskId, "answer"), body);
  });

  const element = useRef<HTMLFormElement>(null);
  const isSteady = useSteadiness(element);
  const guard = { disabled: isPending || !isSteady, onClick: ignoreRepeat };

  return (
    <form ref={element} className="stack" onSubmit={onSubmit}>
      {mode === "credential" && (
        <label className="field">
          <span>
            Credential <small>stored encrypted, and never shown</small>
          </span>
          <input name="secret" type="password" autoComplete="off" required />
        </label>
      )}
      {mode === "schema" && !hasButtons && <SchemaField field={field} />}
      {!mode && <MessageFields label="Answer" />}
      <Problem error={error} />
      <div className="buttons">
        {hasButtons ? (
          field.choices.map((choice, index) => (
            <button key={index} type="submit" name={field.name} value={index} {...guard}>
              {choiceLabel(choice)}
            </button>
          ))
        ) : (
          <button type="submit" className="primary" {...guard}>
            {mode === "credential" ? "Supply credential" : "Send answer"}
          </button>
        )}
        {guided && (
          <button type="button" className="quiet" onClick={() => setFree(!isFree)}>
            {isFree ? "Use the form" : "Write freely"}
          </button>
        )}
      </div>
    </form>
  );
}

/** The second half of a double click would answer the next question. */
function ignoreRepeat(event: MouseEvent): void {
  if (event.detail > 1) event.preventDefault();
}

/** Words go as text, which an agent on any runtime reads. */
function partFor(value: unknown): Part {
  return typeof value === "string" ? { text: value } : { data: value ?? null };
}
