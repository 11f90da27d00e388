import { type ReactNode, useEffect, useId, useState } from "react";
import { formatNumber } from "./format.ts";

interface PanelProps {
  title: string;
  aside?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Panel({ title, aside, className = "", children }: PanelProps): ReactNode {
  const id = useId();
  return (
    <section className={`panel ${className}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function PageTitle({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  useEffect(() => {
    document.title = `${title} · Longhaul`;
  }, [title]);
  return (
    <header className="page-title">
      <h1>{title}</h1>
      {children}
    </header>
  );
}

/** A disclosure whose content costs nothing until it is opened. */
export function Disclosure(props: { summary: ReactNode; children: ReactNode }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{props.summary}</summary>
      {isOpen && props.children}
    </details>
  );
}

/** The first `step` items of a list that an agent could make any length, and a button for more. */
export function useFirst<T>(items: readonly T[], step: number): [shown: T[], more: ReactNode] {
  const [limit, setLimit] = useState(step);
  const more = items.length > limit && (
    <button type="button" className="more" onClick={() => setLimit(limit * 2)}>
      Show more ({formatNumber(items.length - limit)} left)
    </button>
  );
  return [items.slice(0, limit), more];
}
