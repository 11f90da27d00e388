import { randomUUID } from "node:crypto";
import { ClientFactory, ClientFactoryOptions } from "a2a-sdk-0.3/client";
import { Wire } from "../support/wire.ts";

export const TRANSPORTS = ["JSONRPC", "HTTP+JSON"];

/** The official SDK's client, version 0.3, which finds the agent by its default card. */
export function oldClient(url, transport = "JSONRPC") {
  const preferredTransports = [transport];
  const options = ClientFactoryOptions.createFrom(ClientFactoryOptions.default, {
    preferredTransports,
  });
  return new ClientFactory(options).createFromUrl(`${url}/`, ".well-known/agent-card.json");
}

/** The parameters of a 0.3 send. `content` is a text or a list of parts. */
export function oldSend(content, fields = {}, configuration = undefined) {
  const parts = typeof content === "string" ? [{ kind: "text", text: content }] : content;
  const message = { kind: "message", messageId: randomUUID(), role: "user", parts, ...fields };
  return { message, configuration };
}

/** A bare caller that names no version. */
export function oldWire({ url }) {
  const wire = new Wire(url);
  delete wire.headers["a2a-version"];
  return wire;
}

export async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}
