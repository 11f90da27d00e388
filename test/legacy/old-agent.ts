/** An agent on the official SDK, version 0.3, with its in-memory stores. */

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import {
  DefaultPushNotificationSender,
  DefaultRequestHandler,
  InMemoryPushNotificationStore,
  InMemoryTaskStore,
} from "a2a-sdk-0.3/server";
import { jsonRpcHandler, restHandler, UserBuilder } from "a2a-sdk-0.3/server/express";
import express from "express";
import { onTestFinished, vi } from "vitest";
import { listen } from "../support/listen.ts";

/**
 * `run(turn)` is called for each message. A turn has the message's `parts` and `text`, `isFollowUp`,
 * `status(state, text)`, and `chunk(textOrParts, append)`. The card offers one transport. `posted()`
 * waits for the webhook posts that are under way.
 */
export async function startOldAgent(run, transport = "JSONRPC") {
  const card = (origin) => ({
    name: "old",
    description: "An agent on the official SDK, version 0.3",
    version: "1.0.0",
    protocolVersion: "0.3.0",
    url: `${origin}/a2a`,
    preferredTransport: transport,
    capabilities: { streaming: true, pushNotifications: true },
    securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" } },
    security: [{ key: [] }],
    supportsAuthenticatedExtendedCard: true,
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [],
  });

  const contexts = new Map();
  const executor = {
    async execute({ taskId, contextId, userMessage, task }, bus) {
      contexts.set(taskId, contextId);
      const status = { state: "submitted" };
      // As in the SDK's samples, the stream of an answer does not begin with the task.
      if (!task)
        bus.publish({ kind: "task", id: taskId, contextId, status, history: [userMessage] });
      const { parts } = userMessage;
      const turn = publisher(bus, taskId, contextId);
      await run({ parts, text: parts[0].text, isFollowUp: Boolean(task), ...turn });
    },
    async cancelTask(taskId, bus) {
      publisher(bus, taskId, contexts.get(taskId)).status("canceled");
    },
  };

  const extended = async () => ({ ...card("http://old.test"), description: "In full" });
  const configs = new InMemoryPushNotificationStore();
  const sender = new DefaultPushNotificationSender(configs);
  const posts = vi.spyOn(sender, "send");
  // It logs every post.
  const info = vi.spyOn(console, "info").mockImplementation(() => {});
  onTestFinished(() => info.mockRestore());

  const rest = [undefined, configs, sender, extended];
  const requestHandler = new DefaultRequestHandler(
    card(""),
    new InMemoryTaskStore(),
    executor,
    ...rest,
  );
  const handler = transport === "JSONRPC" ? jsonRpcHandler : restHandler;
  const app = express()
    // By the Host header, so that a caller who came through a proxy goes on through it.
    .get("/.well-known/agent-card.json", (request, response) =>
      response.json(card(`http://${request.headers.host}`)),
    )
    .use("/a2a", handler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  const posted = () => Promise.all(posts.mock.results.map(({ value }) => value));
  return { ...(await listen(createServer(app))), posted };
}

/** Asks for a name, and greets it in two chunks. */
export function greeter({ text, isFollowUp, status, chunk }) {
  status("working");
  if (!isFollowUp) return status("input-required", "Who?");
  chunk("Hello, ");
  chunk(text, true);
  status("completed");
}

function publisher(bus, taskId, contextId) {
  const partsOf = (content) =>
    Array.isArray(content) ? content : [{ kind: "text", text: content }];
  return {
    status(state, text) {
      const message = text && {
        kind: "message",
        messageId: randomUUID(),
        role: "agent",
        parts: partsOf(text),
      };
      const status = { state, message, timestamp: new Date().toJSON() };
      bus.publish({ kind: "status-update", taskId, contextId, status, final: state !== "working" });
    },
    chunk(content, append = false) {
      const artifact = { artifactId: "out", parts: partsOf(content) };
      bus.publish({ kind: "artifact-update", taskId, contextId, artifact, append });
    },
  };
}
