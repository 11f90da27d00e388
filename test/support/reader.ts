/** A consumer of a client's handle. */

/** Client options that keep a test's pauses short. */
export const QUICK = { retryDelay: 2, pollInterval: 2, maxDelay: 20 };

/** Reads updates as a screen would, until they end or `onUpdate` gives true. */
export async function readAll(updates, onUpdate = () => false) {
  const seen = { updates: [], texts: {}, states: [], said: [], connections: [], warnings: [] };
  for await (const update of updates) {
    seen.updates.push(update);
    if (update.type === "artifact") {
      const id = update.artifact.artifactId;
      seen.texts[id] = (update.replaced ? "" : (seen.texts[id] ?? "")) + update.text;
    } else if (update.type === "status") {
      seen.states.push(update.status.state.replace("TASK_STATE_", ""));
      if (update.text) seen.said.push(update.text);
    } else if (update.type === "connection") {
      seen.connections.push(update.state);
    } else if (update.type === "warning") {
      seen.warnings.push(update.code);
    }
    if ((await onUpdate(update, seen)) === true) break;
  }

  const chunks = seen.updates.filter(({ type }) => type === "artifact");
  return {
    ...seen,
    pieces: chunks.map(({ text }) => text).filter(Boolean),
    replacements: chunks.filter(({ replaced }) => replaced).length,
    events: seen.updates.flatMap(({ event }) => event ?? []),
  };
}

/** The error that a promise is rejected with. */
export function failure(promise) {
  return promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, got ${JSON.stringify(value)}`)),
    (error) => error,
  );
}
