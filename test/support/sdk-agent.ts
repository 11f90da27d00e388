/** An agent on the official SDK, with its in-memory store, on JSON-RPC and HTTP+JSON, or on gRPC. */

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createServer as createNetServer } from "node:net";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import { A2AService, grpcService } from "@a2a-js/sdk/server/grpc";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import express from "express";
import { listen } from "./listen.ts";

/**
 * `run(turn)` is called for each message, after the task has been published. A turn has the
 * message's `text`, `isFollowUp`, `status(state, text)` with the state named without its
 * `TASK_STATE_`, and `chunk(text, { artifactId, append, lastChunk })`. With `grpcOnly`, the card
 * offers gRPC alone, and the result's `grpc` is that port's listener.
 */
export async function startSdkAgent(run, capabilities = { streaming: true }, { grpcOnly } = {}) {
  const grpcServer = createNetServer();
  const grpc = grpcOnly && (await listen(grpcServer));
  const card = (origin) => ({
    name: "sdk",
    description: "An agent on the official SDK",
    version: "1.0.0",
    capabilities,
    supportedInterfaces: grpc
      ? [{ url: new URL(grpc.url).host, protocolBinding: "GRPC", protocolVersion: "1.0" }]
      : [
          { url: `${origin}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
          { url: `${origin}/rest`, protocolBinding: "HTTP+JSON", protocolVersion: "1.0" },
        ],
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [],
  });

  const contexts = new Map();
  const executor = {
    async execute({ taskId, contextId, userMessage, task }, bus) {
      contexts.set(taskId, contextId);
      const status = { state: "TASK_STATE_SUBMITTED" };
      bus.publish(AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status })));
      const text = userMessage.parts[0].content.value;
      await run({ text, isFollowUp: Boolean(task), ...publisher(bus, taskId, contextId) });
    },
    async cancelTask(taskId, bus) {
      publisher(bus, taskId, contexts.get(taskId)).status("CANCELED");
    },
  };

  const store = new InMemoryTaskStore();
  const requestHandler = new DefaultRequestHandler(AgentCard.fromJSON(card("")), store, executor);
  const options = { requestHandler, userBuilder: UserBuilder.noAuthentication };
  const app = express()
    // By the Host header, so that a caller who came through a proxy goes on through it.
    .get("/.well-known/agent-card.json", (request, response) =>
      response.json(card(`http://${request.headers.host}`)),
    )
    .use("/rpc", jsonRpcHandler(options))
    .use("/rest", restHandler(options));
  if (grpc) {
    const server = new Server();
    server.addService(A2AService, grpcService(options));
    const injector = server.createConnectionInjector(ServerCredentials.createInsecure());
    grpcServer.on("connection", injector.injectConnection);
  }
  return { ...(await listen(createServer(app))), grpc };
}

function publisher(bus, taskId, contextId) {
  return {
    taskId,
    status(state, text) {
      const message = text && { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
      const status = { state: `TASK_STATE_${state}`, message, timestamp: new Date().toJSON() };
      const update = TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status });
      bus.publish(AgentEvent.statusUpdate(update));
    },
    chunk(text, { artifactId = "out", append = true, lastChunk } = {}) {
      const artifact = { artifactId, parts: [{ text }] };
      const update = { taskId, contextId, artifact, append, lastChunk };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
    },
  };
}
