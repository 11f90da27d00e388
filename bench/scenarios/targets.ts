/** How much faster than its peers Longhaul means to be. It is durable in every row. */

import type { Scenario } from "../harness/bench.ts";
import { longhaul, officialSdk, program } from "../harness/contenders.ts";
import { shortTask, streamOf, taskOfSteps } from "../harness/jobs.ts";
import { type Comparison, comparison } from "./comparison.ts";

export type Work = Pick<Comparison, "work" | "job" | "unit" | "clients">;

export const SHORT_TASKS: Work = {
  work: "Short tasks, 64 clients",
  job: shortTask,
  unit: "tasks",
  clients: 64,
};

export const STREAMS: Work = {
  work: "16 streams of 200 chunks",
  job: streamOf(200),
  unit: "chunks",
  clients: 16,
};

export const TARGETS: Readonly<Record<string, Scenario>> = {
  "sqlite-short-tasks": comparison({
    ...SHORT_TASKS,
    ours: longhaul("SQLite"),
    peers: [officialSdk("memory")],
    atLeast: 2,
    others: [officialSdk("SQLite")],
  }),
  "sqlite-one-client": comparison({
    ...SHORT_TASKS,
    work: "Short tasks, 1 client",
    clients: 1,
    ours: longhaul("SQLite"),
    peers: [officialSdk("SQLite")],
    atLeast: 2,
    others: [officialSdk("memory")],
  }),
  "sqlite-streams": comparison({
    ...STREAMS,
    ours: longhaul("SQLite"),
    peers: [officialSdk("memory")],
    atLeast: 25,
  }),
  "sqlite-long-artifact": comparison({
    ...STREAMS,
    work: "One artifact of 2,000 chunks",
    job: streamOf(2000),
    clients: 1,
    ours: longhaul("SQLite"),
    peers: [officialSdk("SQLite"), officialSdk("memory")],
    atLeast: 40,
  }),
  "postgres-short-tasks": comparison({
    ...SHORT_TASKS,
    ours: longhaul("PostgreSQL"),
    peers: [officialSdk("PostgreSQL")],
    atLeast: 6,
  }),
  "postgres-streams": comparison({
    ...STREAMS,
    ours: longhaul("PostgreSQL"),
    peers: [officialSdk("PostgreSQL")],
    atLeast: 20,
  }),
  "postgres-five-steps": comparison({
    ...SHORT_TASKS,
    work: "Five-step tasks, 64 clients",
    job: taskOfSteps(5),
    ours: longhaul("PostgreSQL"),
    peers: [program("DBOS, PostgreSQL", "PostgreSQL", "dbos.ts")],
    atLeast: 3,
  }),
};
