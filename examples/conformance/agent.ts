/** The agent that the official A2A test kits expect. They say what they want in the messageId. */

import { type Agent, type Content, defineAgent, type Input, type TaskContext } from "longhaul";

const AS_FILE: { filename: string; mediaType: string } = {
  filename: "output.txt",
  mediaType: "text/plain",
};

/** By how the messageId begins. The first match is taken. */
const RESULTS: [prefix: string, result: Content][] = [
  ["tck-artifact-text", "Generated text content"],
  ["tck-artifact-file-url", { url: "https://example.com/output.txt", ...AS_FILE }],
  ["tck-artifact-file", { raw: btoa("Generated file content"), ...AS_FILE }],
  ["tck-artifact-data", { key: "value", count: 42 }],
];

function wants({ message }: Input, prefix: string): boolean {
  return message.messageId.startsWith(prefix);
}

async function run(task: TaskContext, isForOldKit: boolean): Promise<Content> {
  // The 0.3 kit has no prefix for this: it continues or cancels whatever task it has made.
  const staysOpen = (input: Input): boolean =>
    wants(input, "tck-input-required") || (isForOldKit && !wants(input, "tck-"));

  let latest: Input = task.input;
  if (wants(latest, "test-resubscribe-message-id")) {
    await task.progress("Working for long enough to be subscribed to");
    await task.sleep("work", "4s");
    return "Done";
  }

  for (let turn = 1; staysOpen(latest); turn++) {
    latest = await task.ask(`turn ${turn}`, "What next?");
  }
  return RESULTS.find(([prefix]) => wants(latest, prefix))?.[1] ?? "Done";
}

export function conformanceAgent(kit: "1.0" | "0.3"): Agent {
  return defineAgent({
    name: "conformance",
    description: "Does what the official A2A kits ask of it",
    // The 1.0 kit sends one messageId many times, and means a new message by each.
    deduplicate: false,
    reply: (input) =>
      wants(input, "tck-message-response") ? "Direct message response" : undefined,
    run: (task) => run(task, kit === "0.3"),
  });
}
