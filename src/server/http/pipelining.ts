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
