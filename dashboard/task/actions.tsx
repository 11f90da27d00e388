import { type ReactNode, useId } from "react";
import { useLocation } from "wouter";
import type { Acted, CancelAction, RetryAction } from "../../src/server/operator/api.ts";
import { FormDialog } from "../forms/dialog.tsx";
import { textIn } from "../forms/message-fields.tsx";
import { TextArea } from "../forms/text-area.tsx";
import { useFormAction } from "../live/actions.ts";
import { post, taskPath } from "../live/http.ts";
import { taskAddress } from "../ui/address.ts";
import { Problem } from "../ui/notices.tsx";

export function CancelButton({ taskId }: { taskId: string }): ReactNode {
  const cancel = (form: FormData): Promise<unknown> => {
    const body: CancelAction = { reason: textIn(form, "reason") || undefined };
    return post(taskPath(taskId, "cancel"), body);
  };

  return (
    <FormDialog
      opener="Cancel…"
      title="Cancel this task?"
      confirm="Cancel the task"
      dismiss="Keep it"
      isDangerous
      act={cancel}
    >
      <p>It ends for good, and so does any work that it has delegated.</p>
      <label className="field">
        <span>
          Reason <small>optional; the caller sees it</small>
        </span>
        <input name="reason" autoComplete="off" />
      </label>
    </FormDialog>
  );
}

interface ActionProps {
  label: string;
  act(): Promise<unknown>;
}

export function ActionButton({ label, act }: ActionProps): ReactNode {
  const { onSubmit, error, isPending } = useFormAction(act);
  return (
    <form className="buttons" onSubmit={onSubmit}>
      <button type="submit" className="primary" disabled={isPending}>
        {label}
      </button>
      <Problem error={error} />
    </form>
  );
}

export function RetryButton({ taskId }: { taskId: string }): ReactNode {
  const [, navigate] = useLocation();
  const id = useId();
  const retry = async (form: FormData): Promise<void> => {
    const names = textIn(form, "rerun")
      .split("\n")
      .map((line) => line.trim());
    const body: RetryAction = { rerun: names.filter(Boolean), reuseRest: form.has("reuseRest") };
    navigate(taskAddress((await post<Acted>(taskPath(taskId, "retry"), body)).taskId));
  };

  return (
    <FormDialog
      opener="Retry…"
      title="Retry this task?"
      confirm="Retry"
      dismiss="Close"
      act={retry}
    >
      <p>A new task reuses what succeeded, and runs again what ended this one.</p>
      <div className="field">
        <label htmlFor={id}>
          Also rerun <small>optional; one operation's name a line</small>
        </label>
        <TextArea id={id} name="rerun" />
      </div>
      <label className="check">
        <input type="checkbox" name="reuseRest" />
        Reuse the rest, even what came after something that runs again
      </label>
    </FormDialog>
  );
}
