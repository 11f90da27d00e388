/** Every scenario by its name, in the order of the report. */

import type { Scenario } from "../harness/bench.ts";
import { INTEROP } from "./interop.ts";
import { cliStartUp } from "./others/cli-start-up.ts";
import { clientFold } from "./others/client-fold.ts";
import { dashboard } from "./others/dashboard.ts";
import { fanOut } from "./others/fan-out.ts";
import { addedLatency } from "./others/gateway.ts";
import { linear } from "./others/linear.ts";
import { twoNodes } from "./others/two-nodes.ts";
import { webhooks } from "./others/webhooks.ts";
import { children } from "./scale/children.ts";
import { largeStore } from "./scale/large-store.ts";
import { openStreams } from "./scale/open-streams.ts";
import { replay } from "./scale/replay.ts";
import { subscribers } from "./scale/subscribers.ts";
import { timers } from "./scale/timers.ts";
import { TARGETS } from "./targets.ts";
import { archive } from "./wide/archive.ts";
import { FEATURES } from "./wide/features.ts";
import { throughEachInterface } from "./wide/matrix.ts";

export interface Section {
  title: string;
  scenarios: Readonly<Record<string, Scenario>>;
  /** Its verdicts hold only at `--scale 1`. */
  isScaled?: boolean;
}

export const SECTIONS: readonly Section[] = [
  { title: "Targets", scenarios: TARGETS },
  {
    title: "Scale",
    isScaled: true,
    scenarios: {
      "scale-store": largeStore,
      "scale-open-streams": openStreams,
      "scale-subscribers": subscribers,
      "scale-replay": replay,
      "scale-children": children,
      "scale-timers": timers,
    },
  },
  { title: "gRPC, A2A 0.3, executors and tokens", scenarios: INTEROP },
  {
    title: "Each feature through each interface",
    scenarios: {
      ...Object.fromEntries(
        FEATURES.map((feature) => [`wide-${feature.name}`, throughEachInterface(feature)]),
      ),
      "wide-archive": archive,
    },
  },
  {
    title: "Other measurements",
    scenarios: {
      "sqlite-linear": linear,
      "postgres-two-nodes": twoNodes,
      "client-fold": clientFold,
      "cli-start-up": cliStartUp,
      webhooks,
      "sqlite-fan-out": fanOut,
      gateway: addedLatency,
      dashboard,
    },
  },
];
