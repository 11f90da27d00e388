/** One feature through every interface that has it, at its usual size and at ten times that. */

import type { Bench, Scenario } from "../../harness/bench.ts";
import { gateway, longhaul, withEnv, withFlags } from "../../harness/contenders.ts";
import { runRound } from "../../harness/load.ts";
import { measure } from "../../harness/measure.ts";
import type { Server } from "../../harness/server.ts";
import { cli } from "../../interfaces/cli.ts";
import { client } from "../../interfaces/client.ts";
import { grpc, SERVE_GRPC } from "../../interfaces/grpc.ts";
import { dashboardApi, jsonRpc, rest } from "../../interfaces/http.ts";
import { legacy } from "../../interfaces/legacy.ts";
import type { Dial } from "../../interfaces/line.ts";
import { ALLOW_RECEIVER, webhookReceiver } from "../../interfaces/webhook.ts";
import { type Growth, growthTable } from "../../report/growth.ts";
import type { Ability, Feature, Work } from "./features.ts";

interface Way {
  name: string;
  dial: Dial;
  can: Ability[];
  /** The server that is called and watched, if the agent's own stands behind it. */
  front?(bench: Bench, agent: Server): Promise<Server>;
}

const PROTOCOL: Ability[] = ["crowd", "send", "converse", "get", "list"];

async function ways(): Promise<Way[]> {
  return [
    { name: "JSON-RPC", dial: jsonRpc, can: PROTOCOL },
    { name: "REST", dial: rest, can: [...PROTOCOL, "download"] },
    { name: "gRPC", dial: grpc, can: PROTOCOL },
    { name: "A2A 0.3", dial: legacy, can: ["crowd", "send", "converse", "get"] },
    { name: "The client", dial: client, can: [...PROTOCOL, "download"] },
    { name: "The CLI", dial: cli, can: ["send", "converse", "get", "list", "download"] },
    { name: "A webhook", dial: await webhookReceiver(), can: ["crowd", "send", "converse"] },
    {
      name: "Delegation",
      dial: jsonRpc,
      can: ["crowd", "send"],
      front: (bench, { url }) =>
        bench.start(withEnv(longhaul("SQLite", "relay.ts"), { UPSTREAM: url })),
    },
    {
      name: "The gateway",
      dial: jsonRpc,
      can: [...PROTOCOL, "download"],
      front: (bench, { url }) => bench.start(gateway(url)),
    },
    { name: "The dashboard's API", dial: dashboardApi, can: ["get", "list"] },
  ];
}

export function throughEachInterface(feature: Feature): Scenario {
  const { title, unit, usual, needs, prepare } = feature;
  return async (bench) => {
    const agent = await bench.start(
      withFlags(longhaul("SQLite"), ...ALLOW_RECEIVER, ...SERVE_GRPC),
    );
    const rows: Growth[] = [];
    const faults: string[] = [];
    const prepared = new Map<Server, readonly [Work, Work]>();

    for (const { name, dial, can, front } of await ways()) {
      if (!can.includes(needs)) continue;
      try {
        const server = (await front?.(bench, agent)) ?? agent;
        const known = prepared.get(server);
        // What uses itself up or grows is prepared afresh, so that every row starts the same.
        const works =
          known && !known[0].most
            ? known
            : ([await prepare(usual, server), await prepare(10 * usual, server)] as const);
        prepared.set(server, works);

        const loads = works.map((work) => ({ ...work, server, dial, isWatched: true }));
        // A new process has compiled nothing yet, which its first row alone would pay for.
        if (!known) await runRound({ ...works[0], server, dial }, 2 * bench.glance.seconds);
        rows.push({ name, figures: await measure(bench.glance, loads) });
      } catch (error) {
        console.error(error);
        faults.push(`${name} has no figures`);
      }
    }
    return { tables: [growthTable({ title, unit, usual, counted: "calls" }, rows)], faults };
  };
}
