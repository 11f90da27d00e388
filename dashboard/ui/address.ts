import { useSearchParams } from "wouter";

/** A view's settings live in its URL. Setting one to nothing removes it. */
export function useAddress(): [URLSearchParams, (changes: Record<string, string>) => void] {
  const [params, setParams] = useSearchParams();
  const change = (changes: Record<string, string>): void => {
    const merged = Object.entries({ ...Object.fromEntries(params), ...changes });
    setParams(new URLSearchParams(merged.filter(([, value]) => value)), { replace: true });
  };
  return [params, change];
}

export function taskAddress(id: string, tab = ""): string {
  return `/tasks/${encodeURIComponent(id)}${tab && `/${tab}`}`;
}

export function withQuery(path: string, query: Record<string, string>): string {
  return `${path}?${new URLSearchParams(query)}`;
}

export const PERIODS: ReadonlyMap<string, { label: string; ms: number }> = new Map([
  ["15m", { label: "Last 15 minutes", ms: 900_000 }],
  ["1h", { label: "Last hour", ms: 3_600_000 }],
  ["24h", { label: "Last 24 hours", ms: 86_400_000 }],
  ["7d", { label: "Last 7 days", ms: 604_800_000 }],
  ["30d", { label: "Last 30 days", ms: 2_592_000_000 }],
]);
