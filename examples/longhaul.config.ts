/** What `npm start` serves. The first agent also answers at the root. */

import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { defineConfig } from "longhaul";
import { assistant } from "./assistant/agent.ts";
import digest from "./digest/agent.ts";
import research from "./research/agent.ts";
import { retriever } from "./research/retrieve.ts";
import summariser from "./research/summarise.ts";
import { verifier } from "./research/verify.ts";

const folder: string =
  process.env.RESEARCH_FOLDER || fileURLToPath(new URL("../docs", import.meta.url));
const specialists = [retriever(folder), summariser, verifier(folder)];

export default defineConfig({
  agents: [digest, research, ...specialists, assistant(process.env)],
  // They are called over A2A like any agent, so each could move to a server of its own.
  remotes: Object.fromEntries(specialists.map(({ name }) => [name, `${ownUrl()}/agents/${name}`])),
});

/** Where the command's flags put this server. */
function ownUrl(): string {
  const flag = { type: "string" } as const;
  const { values } = parseArgs({
    options: { host: flag, port: flag, "public-url": flag },
    strict: false,
  });
  const { host = "127.0.0.1", port = "4100", "public-url": url } = values as Record<string, string>;
  return url?.replace(/\/$/, "") ?? `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
}
