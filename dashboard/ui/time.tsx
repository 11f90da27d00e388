import {
  type Context,
  createContext,
  type ReactNode,
  useContext,
  useEffect,
  useState,
} from "react";
import { formatDuration, formatMoment } from "./format.ts";

/** How far the server's clock is ahead of the browser's. */
export const ClockSkew: Context<number> = createContext(0);

function useNow(): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now + useContext(ClockSkew);
}

function roughly(ms: number): string {
  return ms < 10_000 ? `${Math.floor(ms / 1000)} s` : formatDuration(ms);
}

export function Ago({ time }: { time: number }): ReactNode {
  const age = useNow() - time;
  return <time title={formatMoment(time)}>{age < 2000 ? "just now" : `${roughly(age)} ago`}</time>;
}

/** Every wait has a limit, so one that is meant to have none is given years. */
const FIVE_YEARS_MS: number = 5 * 365 * 24 * 3_600_000;

export function TimeLeft({ until }: { until: number }): ReactNode {
  const left = until - useNow();
  if (left > FIVE_YEARS_MS) return "no time limit";
  return (
    <time title={formatMoment(until)} className={left < 300_000 ? "urgent" : undefined}>
      {left > 0 ? `${roughly(left)} left` : "out of time"}
    </time>
  );
}

/** Counts up until there is an end. */
export function Elapsed({ from, to }: { from: number; to: number | undefined }): ReactNode {
  const now = useNow();
  return to === undefined ? roughly(Math.max(0, now - from)) : formatDuration(to - from);
}
