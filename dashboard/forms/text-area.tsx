import type { ComponentProps, ReactNode } from "react";

/** Enter makes a new line, and Ctrl+Enter sends the form. */
export function TextArea(props: ComponentProps<"textarea">): ReactNode {
  return (
    <textarea
      {...props}
      onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
        if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
      }}
    />
  );
}
