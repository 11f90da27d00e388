/** The `longhaul` command, from its start to its exit. */

import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Part } from "longhaul";
import { CLI } from "../harness/contenders.ts";
import { asResult, type Dial, type Request, unsupported } from "./line.ts";

interface Invocation {
  args: string[];
  input?: string | Buffer;
  env?: NodeJS.ProcessEnv;
}

export const cli: Dial = async ({ url, folder }) => ({
  async call(request) {
    const dir = join(folder, randomUUID());
    const { args, input } = invocationOf(request, dir);
    const output = await runNode({ args: [CLI, ...args, "-a", url, "-o", "json"], input });
    if (request.method !== "Fetch") return () => [asResult(request, JSON.parse(output))];
    return () => readdirSync(dir).map((name) => ({ bytes: readFileSync(join(dir, name)) }));
  },
  close() {},
});

/** Gives what it printed, and throws if it failed. */
export async function runNode({ args, input, env }: Invocation): Promise<string> {
  const running = promisify(execFile)(process.execPath, args, { env, maxBuffer: Infinity });
  running.child.stdin?.end(input);
  return (await running).stdout;
}

function invocationOf(request: Request, dir: string): Invocation {
  const { method, params } = request;
  if (method === "GetTask") return { args: ["task", "get", params.id] };
  if (method === "Fetch") return { args: ["task", "download", `${params.id}`, "--dir", dir] };
  if (method === "ListTasks") {
    const filter = ["--context-id", `${params.contextId}`, "--limit", `${params.pageSize}`];
    return { args: ["task", "list", ...filter] };
  }
  if (!("message" in params)) return unsupported(request);

  const { parts, contextId } = params.message;
  const [order, attached] = parts as [Part, Part?];
  const args = ["send", "--text", `${order.text}`];
  if (contextId) args.push("--context-id", contextId);
  if (!attached) return { args };
  return attached.raw === undefined
    ? { args: [...args, "--data", "-"], input: JSON.stringify(attached.data) }
    : { args: [...args, "--file", "-"], input: Buffer.from(attached.raw, "base64") };
}
