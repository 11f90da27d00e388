import type { IncomingMessage, ServerResponse } from "node:http";

/**
 * Hangs up on a client that has stopped sending its request or taking its reply, since it would
 * keep its socket and buffers for ever. One that is waiting for us may be silent for any time.
 */
export function hangUpOnSilence(
  request: IncomingMessage,
  response: ServerResponse,
  ms: number,
): void {
  response.setTimeout(ms, () => {
    // Bytes that nobody has read yet mean that the wait is ours, for its credentials, say.
    const owesBody = !request.complete && request.readableLength === 0;
    if (owesBody || response.writableLength > 0) response.destroy();
  });
}
