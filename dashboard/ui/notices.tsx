import type { UseQueryResult } from "@tanstack/react-query";
import { Component, type ReactNode } from "react";
import { explain } from "../../src/protocol/errors.ts";

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="empty loading" aria-busy="true">
      Loading…
    </div>
  );
}

export function Problem({ error }: { error: unknown }): ReactNode {
  if (!error) return null;
  return (
    <p className="notice bad" role="alert">
      {explain(error)}
    </p>
  );
}

interface LoadedProps<T> {
  query: Pick<UseQueryResult<T>, "data" | "error">;
  children(data: T): ReactNode;
}

/** What was last read stays up through a failed refresh: the shell says that the page is behind. */
export function Loaded<T>({ query, children }: LoadedProps<T>): ReactNode {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Problem error={query.error} /> : <Loading />;
}

interface FallbackProps {
  to(error: unknown): ReactNode;
  children: ReactNode;
}

/** Keeps content that cannot be drawn from taking the page down with it. */
export class Fallback extends Component<FallbackProps, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override render(): ReactNode {
    return this.state.error ? this.props.to(this.state.error) : this.props.children;
  }
}
