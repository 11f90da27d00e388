import { fromExecutor } from "longhaul/sdk";
import { startServer } from "../support/server.ts";
import { executorOf } from "./publisher.mjs";

export const CARD = { name: "Movie Agent", description: "Knows films", version: "2.1.0" };

export function agentOf(executor, options, card) {
  return fromExecutor(executor, { ...CARD, ...card }, { shutdownGrace: 0, ...options });
}

/** A server in this process with one executor, made from `run`. */
export async function serveExecutor(run, options = {}, serverOptions = {}, card = {}) {
  const executor = executorOf(run);
  const running = await startServer(agentOf(executor, options, card), serverOptions);
  return { ...running, cancelled: executor.cancelled };
}

/** Asks, then completes with the answer. */
export const asks = (state) => (turn) => {
  turn.begin();
  if (turn.context.task) turn.status("COMPLETED", `Got ${turn.text}`);
  else turn.status(state, "Well?");
};
