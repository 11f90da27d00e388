/** What a node serves. Its release comes from the environment. */

import { defineAgent } from "longhaul";
import { chaos, unreliable } from "./agent.mjs";

/** The first upgrade brings a new revision, and so does every sixth after it. */
const revision = Math.ceil(Number(process.env.RELEASE) / 6);

export default {
  agents: [chaos(revision), ...(revision > 0 ? [chaos(revision - 1)] : []), unreliable].map(
    (agent) => defineAgent(agent),
  ),
  files: { inlineBytes: 1024 },
  webhooks: { allow: ["127.0.0.1"], retry: { delay: 50, maxDelay: 500 } },
};
