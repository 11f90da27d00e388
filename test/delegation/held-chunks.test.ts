/** Honest chunks that wait, because they end as a secret begins. */

import { expect, test } from "vitest";
import { DISCARD_KEY } from "../../src/protocol/extensions.ts";
import { chunk, snapshot, status, statusOf, taskOf } from "../support/mock-agent.ts";
import { dumpStore, startServer } from "../support/server.ts";
import { artifactText } from "../support/wire.ts";
import { foreign, parent } from "./scene.ts";

const HONEST = "All tests pass";
const remotes = ({ url }) => ({ other: { url, credentials: "passkey-0123456789" } });

async function resultOf(...events) {
  const other = await foreign(
    {
      SendStreamingMessage: (_, call) =>
        void call.emit(snapshot("WORKING"), ...events, status("COMPLETED")),
    },
    { capabilities: { streaming: true } },
  );
  const { wire } = await parent({ to: "other" }, { remotes: remotes(other) });
  return artifactText(await wire.send("go"));
}

const another = chunk("Done", { artifact: { artifactId: "b" } });

test("a chunk of a draft that the child withdraws goes with it", async () => {
  const draft = chunk("Draft. ", { append: false, artifact: { metadata: { incomplete: true } } });
  const withdrawal = status("WORKING", undefined, { metadata: { [DISCARD_KEY]: true } });
  expect(await resultOf(draft, chunk(HONEST), withdrawal, another)).toBe("Done");
});

test("an artifact that begins with an append keeps its place", async () => {
  expect(await resultOf(chunk(HONEST), another)).toBe(`${HONEST}\nDone`);
});

test("an artifact is not written again when the child is attached to again", async () => {
  const asking = () => taskOf("", HONEST, { status: statusOf("INPUT_REQUIRED", "More?") });
  const other = await foreign({
    SendMessage: ({ message }) => ({
      task: message.taskId ? taskOf("COMPLETED", HONEST) : asking(),
    }),
    GetTask: asking,
  });
  const running = await startServer([], { gateway: { to: ["other"] }, remotes: remotes(other) });
  const updates = async () => (await dumpStore(running)).split("artifactUpdate").length - 1;

  const { id } = await running.wire.send("go");
  const before = await updates();
  await running.wire.send("no", { taskId: id });
  const { artifacts } = await running.wire.until(id, "COMPLETED");
  expect(artifacts).toMatchObject([{ parts: [{ text: HONEST }] }]);
  expect(before).toBeGreaterThan(0);
  expect(await updates()).toBe(before);
});
