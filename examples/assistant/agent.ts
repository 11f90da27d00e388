/**
 * A language model with the tools of an MCP server. The AI SDK could run this loop itself, but
 * then a crash would repeat all of it. Here each model call and each tool call is a step.
 */

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { ModelMessage } from "ai";
import { type Agent, defineAgent } from "longhaul";
import { callModel, MODEL_STEP } from "./model.ts";
import { callTool, listTools } from "./tools.ts";

const MAX_TURNS: number = 10;

const SET_UP: string =
  "No model is configured. Start the server with ASSISTANT_MODEL_URL (any OpenAI-compatible API, " +
  "such as http://127.0.0.1:11434/v1), ASSISTANT_MODEL and, if it needs one, ASSISTANT_API_KEY. " +
  "For tools, set ASSISTANT_MCP_URL to an MCP server.";

export function assistant(env: NodeJS.ProcessEnv): Agent {
  const {
    ASSISTANT_MODEL_URL: baseURL,
    ASSISTANT_MODEL: modelId,
    ASSISTANT_API_KEY: apiKey,
    ASSISTANT_MCP_URL: mcpUrl = "",
  } = env;

  return defineAgent({
    name: "assistant",
    description: "Answers with a language model, which may call the tools of an MCP server",

    async run(task) {
      if (!baseURL || !modelId) return task.reject(SET_UP);
      if (!task.input.text.trim()) return task.reject("Send your request as text.");

      const provider = createOpenAICompatible({ name: "api", baseURL, apiKey, includeUsage: true });
      const tools = mcpUrl
        ? await task.step("list tools", (step) => listTools(mcpUrl, step), { retry: 2 })
        : [];
      // Built from the steps' results alone, so every replay has the same conversation.
      const messages: ModelMessage[] = [{ role: "user", content: task.input.text }];

      for (let turn = 1; turn <= MAX_TURNS; turn++) {
        const { said, calls, finishReason } = await task.step(
          `model ${turn}`,
          (step) => callModel(step, `reply ${turn}`, { model: provider(modelId), messages, tools }),
          MODEL_STEP,
        );
        if (finishReason !== "stop" && finishReason !== "tool-calls") {
          return task.fail(`The model's reply was cut short (${finishReason}).`);
        }
        if (finishReason === "stop" && calls.length === 0) return;

        // A tool may not be safe to repeat, so these have no retry.
        const results = await Promise.all(
          calls.map((call, index) =>
            task.step(`tool ${turn}.${index + 1}`, (step) => callTool(mcpUrl, call, step)),
          ),
        );
        messages.push(...said, { role: "tool", content: results });
      }
      return task.fail(`The model was still calling tools after ${MAX_TURNS} turns.`);
    },
  });
}
