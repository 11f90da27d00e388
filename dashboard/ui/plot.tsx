import type { ReactNode } from "react";
import { formatMoment } from "./format.ts";
import { Panel } from "./panel.tsx";

export interface Series {
  name: string;
  /** One for each time. Undefined is unknown, and is not drawn. */
  values: (number | undefined)[];
}

interface PlotProps {
  title: string;
  unit: string;
  /** The start of each bucket. */
  times: number[];
  series: Series[];
  /** Bars are stacked, so they suit only what can be added up. */
  shape: "bars" | "lines";
  format(value: number): string;
  /** What to say when there is nothing to draw. */
  blank: string;
}

export const COLOURS: number = 6;

/** The least of 2, 4, 6, 8 or 10 times a power of ten that is no less than `value`. */
function roundUp(value: number): number {
  const step = 2 * 10 ** Math.floor(Math.log10(value));
  return Math.ceil(value / step) * step;
}

export function Plot({ title, unit, times, series, shape, format, blank }: PlotProps): ReactNode {
  const sumBelow = (rank: number, index: number): number =>
    series.slice(0, rank).reduce((sum, { values }) => sum + (values[index] ?? 0), 0);
  const peak =
    shape === "bars"
      ? Math.max(0, ...times.map((_, index) => sumBelow(series.length, index)))
      : Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const top = peak > 0 ? roundUp(peak) : 1;
  // In percent, so that the plot takes any width and its marks keep their size.
  const x = (index: number): string => `${(100 * index) / times.length}%`;
  const y = (value: number): string => `${100 - (100 * value) / top}%`;

  const mark = ({ values }: Series, rank: number, index: number): ReactNode => {
    const value = values[index];
    if (value === undefined) return null;
    if (shape === "bars") {
      const height = `${(100 * value) / top}%`;
      return (
        <rect
          key={index}
          x={x(index + 0.12)}
          width={x(0.76)}
          y={y(sumBelow(rank + 1, index))}
          height={height}
        />
      );
    }
    const before = values.findLastIndex((each, at) => at < index && each !== undefined);
    const previous = values[before];
    return (
      <g key={index}>
        {previous !== undefined && (
          <line x1={x(before + 0.5)} y1={y(previous)} x2={x(index + 0.5)} y2={y(value)} />
        )}
        <circle cx={x(index + 0.5)} cy={y(value)} r="2.5" />
      </g>
    );
  };
  const reading = (time: number, index: number): string =>
    series.reduce((text, { name, values }) => {
      const value = values[index];
      return value ? `${text}\n${name}: ${format(value)}` : text;
    }, formatMoment(time));

  const isDays = (times.at(-1) ?? 0) - (times[0] ?? 0) > 86_400_000;
  const clock = new Intl.DateTimeFormat(
    undefined,
    isDays ? { month: "short", day: "numeric" } : { timeStyle: "short" },
  );

  return (
    <Panel title={title} aside={<small>{unit}</small>}>
      {peak === 0 ? (
        <p className="plot blank">{blank}</p>
      ) : (
        <div className="plot">
          <svg role="img" aria-label={`${title}, ${unit}. The highest is ${format(peak)}.`}>
            {[0, top / 2, top].map((value) => (
              <g key={value} className="axis">
                <line x2="100%" y1={y(value)} y2={y(value)} />
                <text x="-8" y={y(value)} dy="4" textAnchor="end">
                  {value === 0 ? 0 : format(value)}
                </text>
              </g>
            ))}
            {[0.1, 0.5, 0.9].map((share) => {
              const index = Math.floor(share * times.length);
              return (
                <text key={share} x={x(index)} y="100%" dy="18" textAnchor="middle">
                  {clock.format(times[index])}
                </text>
              );
            })}
            {series.map((each, rank) => (
              <g key={each.name} className={`series colour-${rank % COLOURS}`}>
                {times.map((_, index) => mark(each, rank, index))}
              </g>
            ))}
            {times.map((time, index) => (
              <rect key={index} className="reading" x={x(index)} width={x(1)} height="100%">
                <title>{reading(time, index)}</title>
              </rect>
            ))}
          </svg>
        </div>
      )}
    </Panel>
  );
}
