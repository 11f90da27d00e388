import { type UseMutationResult, useMutation, useQueryClient } from "@tanstack/react-query";
import { type Context, createContext, type SubmitEvent, useContext } from "react";
import { explain } from "../../src/protocol/errors.ts";
import { statusOf } from "./http.ts";

/** Says something above the page, where it outlasts the form that it is about. */
export const Announce: Context<(text: string) => void> = createContext<(text: string) => void>(
  () => {},
);

export type FormAction<Result> = Pick<UseMutationResult<Result>, "data" | "error" | "isPending"> & {
  onSubmit(event: SubmitEvent<HTMLFormElement>): void;
};

/** Runs `act` on a form's content. The form keeps what was typed, so a refusal loses nothing. */
export function useFormAction<Result>(
  act: (form: FormData) => Promise<Result>,
): FormAction<Result> {
  const client = useQueryClient();
  const announce = useContext(Announce);
  const { data, error, isPending, mutate } = useMutation({
    mutationFn: act,
    onError(error) {
      // The task may have moved on, and then the form is about to go, with its own notice.
      if (statusOf(error) === 409) announce(explain(error));
    },
    onSettled: () => void client.invalidateQueries(),
  });

  return {
    data,
    error,
    isPending,
    onSubmit(event) {
      event.preventDefault();
      if (!isPending) mutate(new FormData(event.currentTarget, event.nativeEvent.submitter));
    },
  };
}
