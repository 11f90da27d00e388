/** One call of the model, streamed to the caller as it comes. */

import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import {
  APICallError,
  type FinishReason,
  type JSONSchema7,
  jsonSchema,
  type LanguageModel,
  type ModelMessage,
  streamText,
  type ToolCallPart,
} from "ai";
import type { ArtifactWriter, Step, StepOptions } from "longhaul";

interface Request {
  model: LanguageModel;
  messages: ModelMessage[];
  tools: Tool[];
}

interface Reply {
  /** To add to the conversation. The SDK has answered any malformed tool call in it. */
  said: ModelMessage[];
  calls: ToolCallPart[];
  finishReason: FinishReason;
}

/** The step retries in place of the SDK, so that the pause survives a restart. */
export const MODEL_STEP: StepOptions = {
  timeout: "10m",
  retry: { when: (error) => !APICallError.isInstance(error) || error.isRetryable },
};

export async function callModel(
  step: Step,
  artifactName: string,
  { model, messages, tools }: Request,
): Promise<Reply> {
  const result = streamText({
    model,
    messages,
    // With no `execute`, the SDK hands the calls back.
    tools: Object.fromEntries(
      tools.map(({ name, description, inputSchema }) => [
        name,
        { description, inputSchema: jsonSchema(inputSchema as JSONSchema7) },
      ]),
    ),
    abortSignal: step.signal,
    maxRetries: 0,
    // It would print the error that is thrown below.
    onError: () => {},
  });

  let artifact: ArtifactWriter | undefined;
  const calls: ToolCallPart[] = [];
  for await (const part of result.fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "text-delta") {
      artifact ??= step.artifact(artifactName, { mediaType: "text/markdown" });
      await artifact.append(part.text);
    }
    if (part.type === "tool-call" && !part.invalid) {
      const { type, toolCallId, toolName, input } = part;
      calls.push({ type, toolCallId, toolName, input });
    }
  }

  const { inputTokens, outputTokens } = await result.usage;
  step.usage({ inputTokens, outputTokens });
  return { said: (await result.response).messages, calls, finishReason: await result.finishReason };
}
