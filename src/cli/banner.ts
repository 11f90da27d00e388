import type { Server } from "../server/serve.ts";
import { commandLine } from "./invocation.ts";

/** What is being served, and what to try first. */
export function banner({ url, agents, loginUrl }: Server, showsToken: boolean): string {
  const width = Math.max(...agents.map(({ name }) => name.length));
  const first = ["-a", agents[0]?.url ?? url];

  return [
    `Longhaul is listening on ${url}`,
    "",
    ...agents.map((agent) => `  ${agent.name.padEnd(width)}  ${agent.url}`),
    "",
    showsToken
      ? `Dashboard: ${loginUrl}`
      : `Dashboard: ${loginUrl.split("#")[0]} (to log in, set and use LONGHAUL_OPERATOR_TOKEN)`,
    "",
    "Try, in another terminal:",
    `  ${commandLine("send", ...first, "--text", "hello")}`,
    `  ${commandLine("task", "list", ...first)}`,
    `  ${commandLine("card", "get", ...first)}`,
    "",
  ].join("\n");
}
