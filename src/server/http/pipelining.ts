import type { IncomingMessage, ServerResponse } from "node:http";

/**
 * Node never closes a response that is still waiting behind another when their connection goes,
 * so whatever is released on its `close` would be held for ever.
 */
export function closeWithConnection({ socket }: IncomingMessage, response: ServerResponse): void {
  if (response.socket || response.destroyed) return;

  const close = (): void => void response.destroy().emit("close");
  if (socket.destroyed) return close();
  socket.setMaxListeners(0).once("close", close);
  response.once("socket", () => socket.off("close", close));
}

/** Calls back once the reply has been sent or the caller has gone; at once if either is so. */
export function closingOf(response: ServerResponse): (callback: () => void) => void {
  return (callback) => (response.destroyed ? callback() : void response.once("close", callback));
}

/** Undefined unless the response is waiting behind another. */
export function turnOf(response: ServerResponse): Promise<void> | undefined {
  if (response.socket || response.destroyed) return undefined;
  return new Promise((resolve) => response.once("socket", resolve).once("close", resolve));
}
