import type { Server } from "../server/serve.ts";
import { commandLine } from "./invocation.ts";

/** What is being served, and what to try first. */
export function banner(
  { url, grpcAddress, agents, storeName, loginUrl }: Server,
  showsToken: boolean,
): string {
  const width = Math.max(...agents.map(({ name }) => name.length));
  const examples = agents
    .slice(0, 1)
    .flatMap(({ url }) => [
      "Try, in another terminal:",
      `  ${commandLine("send", "-a", url, "--text", "hello")}`,
      `  ${commandLine("task", "list", "-a", url)}`,
      `  ${commandLine("card", "get", "-a", url)}`,
    ]);

  return [
    [`Longhaul is listening on ${url}`, ...(grpcAddress ? [`gRPC is at ${grpcAddress}`] : [])],
    agents.map((agent) => `  ${agent.name.padEnd(width)}  ${agent.url}`),
    [
      `Tasks are kept in ${storeName}`,
      showsToken
        ? `Dashboard: ${loginUrl}`
        : `Dashboard: ${loginUrl.split("#")[0]} (to log in, set and use LONGHAUL_OPERATOR_TOKEN)`,
    ],
    examples,
  ]
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.join("\n")}\n`)
    .join("\n");
}
