import { type ReactNode, useId, useRef } from "react";
import { useFormAction } from "../live/actions.ts";
import { Problem } from "../ui/notices.tsx";

interface Props {
  title: string;
  /** The labels of its three buttons. */
  opener: string;
  confirm: string;
  dismiss: string;
  isDangerous?: boolean;
  act(form: FormData): Promise<unknown>;
  children: ReactNode;
}

/** A button that asks before it acts. The dialog stays open if the action is refused. */
export function FormDialog(props: Props): ReactNode {
  const { title, opener, confirm, dismiss, isDangerous, act, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const close = (): void => dialog.current?.close();
  const { onSubmit, error, isPending } = useFormAction((form) => act(form).then(close));

  return (
    <>
      <button
        type="button"
        className={isDangerous ? undefined : "primary"}
        onClick={() => dialog.current?.showModal()}
      >
        {opener}
      </button>
      <dialog ref={dialog} className="panel" aria-labelledby={id}>
        <form className="stack" onSubmit={onSubmit}>
          <h2 id={id}>{title}</h2>
          {children}
          <Problem error={error} />
          <div className="buttons">
            <button
              type="submit"
              className={isDangerous ? "danger" : "primary"}
              disabled={isPending}
            >
              {confirm}
            </button>
            <button type="button" onClick={close}>
              {dismiss}
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}
