/** What `npm start` serves. The first agent also answers at the root. */

import { fileURLToPath } from "node:url";
import { defineConfig } from "longhaul";
import { assistant } from "./assistant/agent.ts";
import digest from "./digest/agent.ts";
import research from "./research/agent.ts";
import { retriever } from "./research/retrieve.ts";
import summariser from "./research/summarise.ts";
import { verifier } from "./research/verify.ts";

const folder: string =
  process.env.RESEARCH_FOLDER || fileURLToPath(new URL("../docs", import.meta.url));
// They are called over A2A like any agent, so `remotes` could point each name at another server.
const specialists = [retriever(folder), summariser, verifier(folder)];

export default defineConfig({
  agents: [digest, research, ...specialists, assistant(process.env)],
});
