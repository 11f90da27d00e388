/** The tools of an MCP server, over Streamable HTTP. */

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import type { ToolCallPart, ToolResultPart } from "ai";
import type { Step } from "longhaul";

export function listTools(url: string, { signal }: Step): Promise<Tool[]> {
  return withClient(url, signal, async (client) => {
    const tools: Tool[] = [];
    let cursor: string | undefined;
    do {
      const page = await client.listTools({ cursor }, { signal });
      tools.push(...page.tools);
      cursor = page.nextCursor;
    } while (cursor);
    return tools;
  });
}

export async function callTool(
  url: string,
  { toolCallId, toolName, input }: ToolCallPart,
  step: Step,
): Promise<ToolResultPart> {
  await step.progress(`Calling ${toolName}`);
  const { signal, key } = step;
  // A call that a crash cut short is made again, with the same key for a tool that can use it.
  const call = {
    name: toolName,
    arguments: input as Record<string, unknown>,
    _meta: { idempotencyKey: key },
  };
  const { content, isError } = (await withClient(url, signal, (client) =>
    client.callTool(call, undefined, { signal }),
  )) as CallToolResult;

  const value = content
    .map((part) => (part.type === "text" ? part.text : `[${part.type} left out]`))
    .join("\n");
  const output = { type: isError ? "error-text" : "text", value } as const;
  return { type: "tool-result", toolCallId, toolName, output };
}

/** A connection lasts for one step, because the next step may run in another process. */
async function withClient<T>(
  url: string,
  signal: AbortSignal,
  use: (client: Client) => Promise<T>,
): Promise<T> {
  const client = new Client({ name: "longhaul-assistant", version: "1.0.0" });
  const transport = new StreamableHTTPClientTransport(new URL(url));
  try {
    await client.connect(transport, { signal });
    return await use(client);
  } finally {
    // The tool's result must not be lost to a failed goodbye.
    await transport.terminateSession().catch(() => {});
    await client.close();
  }
}
