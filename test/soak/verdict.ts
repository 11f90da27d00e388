const MiB = 1024 * 1024;

/** How far each may rise between the second quarter of a soak and the last. The first warms up. */
const GAUGES = {
  heap: { unit: MiB, slack: 8 },
  rss: { unit: MiB, slack: 48 },
  sockets: { unit: 1, slack: 20 },
  wal: { unit: MiB, slack: 16 },
  connections: { unit: 1, slack: 8 },
  // In seconds. While one is open, PostgreSQL cannot reuse the room of any row that has changed.
  transaction: { unit: 1, slack: 5 },
};

function median(samples, name) {
  return samples.map((sample) => sample[name]).sort((a, b) => a - b)[samples.length >> 1];
}

/** Each gauge's median early and late, and its peak, in MiB or as a count. */
export function trends(samples) {
  const quarter = samples.length >> 2;
  const gauges = Object.entries(GAUGES).filter(([name]) => name in samples[0]);
  return gauges.map(([name, { unit, slack }]) => {
    const early = median(samples.slice(quarter, 2 * quarter), name) / unit;
    const late = median(samples.slice(-quarter), name) / unit;
    const peak = Math.max(...samples.map((sample) => sample[name])) / unit;
    return { name, early, late, peak, isFlat: late - early <= slack };
  });
}
