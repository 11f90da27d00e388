/** The ratios and their targets as an SVG, on a logarithmic scale. */

import type { Verdict } from "./findings.ts";
import { ratio } from "./table.ts";

const WIDTH: number = 880;
const [LEFT, RIGHT, TOP, ROW] = [330, 810, 70, 44] as const;
const [INK, FAINT, GRID] = ["#1f2328", "#59636e", "#d1d9e0"] as const;
const [MET, MISSED] = ["#2f7ebc", "#d1782a"] as const;

export const PLOT_TITLE: string = "Longhaul's rate, as a multiple of its peer's";

export function plot(verdicts: Verdict[]): string {
  const bars = verdicts.flatMap(({ work, isMet, lead }) => (lead ? { work, isMet, ...lead } : []));
  const values = [1, 10, ...bars.flatMap(({ times, atLeast }) => [times, atLeast])];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const x = (value: number): number =>
    Math.round(LEFT + ((RIGHT - LEFT) * Math.log(value / low)) / Math.log(high / low));
  const bottom = TOP + bars.length * ROW;

  const grid = [0.1, 1, 10, 100, 1000]
    .flatMap((power) => [power, 2 * power, 5 * power])
    .filter((value) => value >= low && value <= high)
    .flatMap((value) => [
      `<path d="M${x(value)} ${TOP}V${bottom}" stroke="${value === 1 ? INK : GRID}"/>`,
      text(x(value), bottom + 18, ratio(value), `fill="${FAINT}" text-anchor="middle"`),
    ]);

  const rows = bars.flatMap(({ work, peer, times, atLeast, isMet }, index) => {
    const y = TOP + index * ROW + ROW / 2;
    return [
      text(20, y - 3, work),
      text(20, y + 13, `beside ${peer}`, `fill="${FAINT}" font-size="12"`),
      `<path d="M${x(1)} ${y}H${x(times)}" stroke="${isMet ? MET : MISSED}" stroke-width="20"/>`,
      `<path d="M${x(atLeast)} ${y - 15}v30" stroke="${INK}" stroke-width="2"/>`,
      text(x(Math.max(times, atLeast)) + 8, y + 5, ratio(times), 'font-weight="bold"'),
    ];
  });

  const size = `viewBox="0 0 ${WIDTH} ${bottom + 34}" width="${WIDTH}"`;
  const key = "The upright mark is the target. An orange bar misses it. The scale is logarithmic.";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="14" fill="${INK}">`,
    `<title>${PLOT_TITLE}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(20, 30, PLOT_TITLE, 'font-size="17" font-weight="bold"'),
    text(20, 50, key, `fill="${FAINT}" font-size="12"`),
    ...grid,
    ...rows,
    "</svg>\n",
  ].join("\n");
}

function text(x: number, y: number, words: string, style: string = ""): string {
  return `<text x="${x}" y="${y}" ${style}>${words}</text>`;
}
