import { readFileSync } from "node:fs";
import { availableParallelism, cpus, machine, release, totalmem, type } from "node:os";
import type { Bench } from "../harness/bench.ts";
import { path } from "../harness/contenders.ts";
import { figure } from "./table.ts";

const PEERS: readonly string[] = ["@a2a-js/sdk", "@dbos-inc/dbos-sdk"];

export function preamble({ full, brief, glance, scale }: Bench): string {
  const { dependencies } = JSON.parse(readFileSync(path("../package.json"), "utf8"));
  const peers = PEERS.map((name) => `\`${name}\` ${dependencies[name]}`);
  const memory = Math.round(totalmem() / 2 ** 30);
  const [targets, wide, others] = [full, glance, brief].map(
    ({ rounds, seconds }) => `${rounds} × ${figure(seconds)} s`,
  );
  return [
    `- Machine: ${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory} GiB, ${type()} ${release()} ${machine()}`,
    `- Software: Node ${process.versions.node}, ${peers.join(", ")}`,
    `- Rounds: ${targets} for a target, ${wide} for a cell of the wide tables, ${others} for the rest`,
    ...(scale === 1 ? [] : [`- Stores and crowds are ${scale} of their full size`]),
    "",
  ].join("\n");
}
