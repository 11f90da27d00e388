import { type ReactNode, useId, useRef } from "react";
import { useLocation } from "wouter";
import type { Acted, CancelAction, RetryAction } from "../../src/server/operator/api.ts";
import { textIn } from "../forms/message-fields.tsx";
import { TextArea } from "../forms/text-area.tsx";
import { useFormAction } from "../live/actions.ts";
import { post, taskPath } from "../live/http.ts";
import { taskAddress } from "../ui/address.ts";
import { Problem } from "../ui/notices.tsx";

export function CancelButton({ taskId }: { taskId: string }): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const { onSubmit, error, isPending } = useFormAction(async (form) => {
    const body: CancelAction = { reason: textIn(form, "reason") || undefined };
    await post(taskPath(taskId, "cancel"), body);
    dialog.current?.close();
  });

  return (
    <>
      <button type="button" onClick={() => dialog.current?.showModal()}>
        Cancel…
      </button>
      <dialog ref={dialog} className="panel" aria-labelledby={id}>
        <form className="stack" onSubmit={onSubmit}>
          <h2 id={id}>Cancel this task?</h2>
          <p>It ends for good, and so does any work that it has delegated.</p>
          <label className="field">
            <span>
              Reason <small>optional; the caller sees it</small>
            </span>
            <input name="reason" autoComplete="off" />
          </label>
          <Problem error={error} />
          <div className="buttons">
            <button type="submit" className="danger" disabled={isPending}>
              Cancel the task
            </button>
            <button type="button" onClick={() => dialog.current?.close()}>
              Keep it
            </button>
          </div>
        </form>
      </dialog>
    </>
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
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const { onSubmit, error, isPending } = useFormAction(async (form) => {
    const names = textIn(form, "rerun")
      .split("\n")
      .map((line) => line.trim());
    const body: RetryAction = { rerun: names.filter(Boolean), reuseRest: form.has("reuseRest") };
    const retry = await post<Acted>(taskPath(taskId, "retry"), body);
    dialog.current?.close();
    navigate(taskAddress(retry.taskId));
  });

  return (
    <>
      <button type="button" className="primary" onClick={() => dialog.current?.showModal()}>
        Retry…
      </button>
      <dialog ref={dialog} className="panel" aria-labelledby={id}>
        <form className="stack" onSubmit={onSubmit}>
          <h2 id={id}>Retry this task?</h2>
          <p>A new task reuses what succeeded, and runs again what ended this one.</p>
          <div className="field">
            <label htmlFor={`${id}-rerun`}>
              Also rerun <small>optional; one operation's name a line</small>
            </label>
            <TextArea id={`${id}-rerun`} name="rerun" />
          </div>
          <label className="check">
            <input type="checkbox" name="reuseRest" />
            Reuse the rest, even what came after something that runs again
          </label>
          <Problem error={error} />
          <div className="buttons">
            <button type="submit" className="primary" disabled={isPending}>
              Retry
            </button>
            <button type="button" onClick={() => dialog.current?.close()}>
              Close
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}
