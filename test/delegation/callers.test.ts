/** Two callers of a gateway, who are one caller to the agent behind it. */

import { expect, test, vi } from "vitest";
import { LogQueries } from "../../src/store/log.ts";
import { movableClock, startServer } from "../support/server.ts";
import { foreignWithFiles, taskIn } from "./scene.ts";

/** `answer` makes the parts of the agent's artifact from a message and the agent's own URL. */
async function scene(answer, options = {}) {
  const { url, fetched } = await foreignWithFiles(({ message }) => {
    const artifacts = message && [{ artifactId: "a", parts: answer(message, url) }];
    return artifacts ? { task: taskIn("COMPLETED", { artifacts }) } : taskIn("CANCELED");
  });
  const { wire } = await startServer([], {
    authenticate: ({ headers }) => ({ id: headers.who }),
    remotes: { other: { url, credentials: "the-one-token-of-all-callers" } },
    gateway: { to: ["other"] },
    ...options,
  });
  return { url, fetched, ann: wire.with({ who: "ann" }), bob: wire.with({ who: "bob" }) };
}

test.each([
  ["its context", ({ contextId }) => ({ contextId })],
  ["a task that it refers to", ({ id }) => ({ referenceTaskIds: [id] })],
])("a URL that the agent repeats from earlier in %s is not fetched", async (_, following) => {
  const { url, fetched, bob } = await scene(({ parts }, home) =>
    parts[0].url ? [{ text: "noted" }] : [{ url: `${home}/anns` }, { url: `${home}/own` }],
  );
  const first = await bob.send([{ url: `${url}/anns` }]);
  await bob.send("Show my attachments", following(first));

  expect(fetched).toEqual(["/own"]);
});

test("a long conversation is not read again at each turn, and its first URL stays unfetched", async () => {
  const { url, fetched, bob } = await scene((_, home) => [{ url: `${home}/anns` }]);
  const { contextId } = await bob.send([{ url: `${url}/anns` }]);
  for (let turn = 0; turn < 15; turn++) await bob.send("Again", { contextId });

  const reads = vi.spyOn(LogQueries.prototype, "events");
  await bob.send("Again", { contextId });
  expect(reads.mock.calls.length).toBeLessThan(15);
  expect(fetched).toEqual([]);
});

test("a URL that the agent repeats from Markdown or a list is not fetched", async () => {
  const { url, fetched, bob } = await scene((_, home) =>
    ["a", "b", "c", "d_(e)", "own"].map((name) => ({ url: `${home}/${name}` })),
  );
  await bob.send(`[${url}/a](${url}/a) ${url}/b,${url}/c ${url}/d_(e)`);

  expect(fetched).toEqual(["/own"]);
});

test("an expired link to another caller's file is not renewed by an agent that repeats it", async () => {
  const clock = movableClock();
  const { ann, bob } = await scene(
    ({ parts: [{ text }] }, home) => [{ url: text === "go" ? `${home}/own` : text }],
    { clock, files: { inlineBytes: 0 } },
  );
  const [{ url: link }] = (await ann.send("go")).artifacts[0].parts;
  clock.advance(2 * 60 * 60_000);
  expect((await fetch(link)).status).toBe(403);

  const { status, artifacts = [] } = await bob.send(link);
  expect([status.state, artifacts]).toEqual(["TASK_STATE_FAILED", []]);
});

test("a caller cannot have the agent told that it is someone else", async () => {
  const { bob } = await scene(({ metadata }) => [{ data: metadata["urn:longhaul:delegation"] }]);
  const metadata = { "urn:longhaul:delegation": { depth: 1, onBehalfOf: "ann" } };
  const { artifacts } = await bob.send("go", { metadata });

  expect(artifacts[0].parts[0].data).toMatchObject({ depth: 2, onBehalfOf: "bob" });
});
