import leven from "leven";

/** Of a name's letters, the share that may be wrong. */
const TOLERANCE: number = 0.4;

/** The known name that was probably meant, if any is near enough. */
export function intended(typed: string, known: readonly string[]): string | undefined {
  return known
    .map((name) => ({ name, distance: leven(typed.toLowerCase(), name.toLowerCase()) }))
    .filter(({ name, distance }) => distance <= tolerance(typed, name))
    .sort((a, b) => a.distance - b.distance)[0]?.name;
}

export function noSuchOption(typed: string, known: readonly string[]): string {
  const meant = intended(typed, known);
  const advice = meant ? `Did you mean "${meant}"?` : `The options are ${known.join(", ")}`;
  return `There is no option "${typed}". ${advice}`;
}

function tolerance(typed: string, name: string): number {
  return Math.ceil(TOLERANCE * Math.max(typed.length, name.length));
}
