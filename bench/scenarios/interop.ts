/** The other ways in, each beside the official SDK doing the same in memory. They have no targets. */

import type { Scenario } from "../harness/bench.ts";
import { longhaul, officialSdk, path, withEnv, withFlags } from "../harness/contenders.ts";
import { tokenIssuer } from "../interfaces/bearer.ts";
import { grpc, SERVE_GRPC } from "../interfaces/grpc.ts";
import { legacy } from "../interfaces/legacy.ts";
import { type Comparison, comparison } from "./comparison.ts";
import { SHORT_TASKS, STREAMS, type Work } from "./targets.ts";

type Sides = Pick<Comparison, "ours" | "peers" | "dial">;

const GRPC: Sides = {
  ours: withFlags(longhaul("SQLite"), ...SERVE_GRPC),
  peers: [withEnv(officialSdk("memory"), { SERVES: "grpc" })],
  dial: grpc,
};

const LEGACY: Sides = {
  ours: longhaul("SQLite"),
  peers: [withEnv(officialSdk("memory"), { SERVES: "0.3" })],
  dial: legacy,
};

const EXECUTOR: Sides = { ours: longhaul("SQLite", "executor.ts"), peers: [officialSdk("memory")] };

export const INTEROP: Readonly<Record<string, Scenario>> = {
  "interop-grpc-tasks": beside("gRPC", SHORT_TASKS, GRPC),
  "interop-grpc-streams": beside("gRPC", STREAMS, GRPC),
  "interop-0.3-tasks": beside("A2A 0.3", SHORT_TASKS, LEGACY),
  "interop-0.3-streams": beside("A2A 0.3", STREAMS, LEGACY),
  "interop-executor-tasks": beside("`fromExecutor`", SHORT_TASKS, EXECUTOR),
  "interop-executor-streams": beside("`fromExecutor`", STREAMS, EXECUTOR),

  async "interop-jwt"(bench) {
    const { issuer: ISSUER, dial } = await tokenIssuer();
    const ours = withFlags(longhaul("SQLite"), "--config", path("../servers/jwt.config.ts"));
    const peers = [withEnv(officialSdk("memory"), { ISSUER })];
    return beside("JWT", SHORT_TASKS, { ours: withEnv(ours, { ISSUER }), peers, dial })(bench);
  },
};

function beside(way: string, work: Work, sides: Sides): Scenario {
  return comparison({ ...work, ...sides, work: `${way}. ${work.work}` });
}
