let last: { second: number; text: string } = { second: Number.NaN, text: "" };

/** As `toISOString`, which a short task would call seven times, at a microsecond each. */
export function isoTime(at: number): string {
  const second = Math.floor(at / 1000);
  if (second !== last.second) last = { second, text: new Date(at).toISOString().slice(0, -4) };
  return `${last.text}${`${Math.floor(at) - second * 1000}`.padStart(3, "0")}Z`;
}
