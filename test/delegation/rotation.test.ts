/** Children that quote credentials which the server no longer has. */

import { expect, test } from "vitest";
import { chunk, snapshot, status } from "../support/mock-agent.ts";
import { countRows, dumpStore } from "../support/server.ts";
import { artifactText } from "../support/wire.ts";
import { agentSays, child, foreign, parent, taskIn, untilMirrors, withText } from "./scene.ts";

const OLD = "0ld-xyzzy-t0k3n";
const NEW = "n3w-plugh-t0k3n";
const tokenOf = ({ headers }) => headers.authorization.replace("Bearer ", "");
const delegating = (remote, options) =>
  parent({ to: "other" }, { remotes: { other: remote }, ...options });
const asking = () =>
  taskIn("", { status: { state: "TASK_STATE_INPUT_REQUIRED", message: QUESTION } });
const QUESTION = agentSays("More?");

async function expectNowhere(running) {
  expect(`${await dumpStore(running)}${JSON.stringify(running.logs)}`).not.toMatch(/xyzzy|plugh/);
}

test.each([
  ["a function", (url, token) => ({ url, credentials: () => token })],
  ["the options", (url, token) => ({ url, credentials: { "x-api-key": token } })],
  ["the address", (url, token) => ({ url: `${url}?key=${token}` })],
])(
  "a token from %s is masked after a restart that changed it, and then forgotten",
  async (_, remote) => {
    const other = await foreign({
      SendMessage: ({ message }) => ({
        task: message.taskId ? taskIn("COMPLETED", withText(`${OLD} ${NEW}`)) : asking(),
      }),
      GetTask: asking,
    });
    const first = await delegating(remote(other.url, OLD));
    const { id } = await first.wire.send("go");
    await expectNowhere(first);
    await first.server.close();

    const running = await delegating(remote(other.url, NEW), { store: first.store });
    expect(artifactText(await running.wire.send("yes", { taskId: id }))).toBe(
      "[redacted] [redacted]",
    );
    await untilMirrors(running, id, [{ state: "COMPLETED" }]);
    await expectNowhere(running);
    expect(await countRows(running, "secrets")).toBe(0);
  },
);

test("a token that is split by the restart itself is masked", async () => {
  const begun = `Sent ${OLD.slice(0, 9)}`;
  const other = await foreign(
    {
      SendStreamingMessage: (_, call) =>
        void call.emit(snapshot("WORKING"), chunk(begun), status("WORKING", "Halfway")),
      GetTask: () => snapshot("WORKING", begun).task,
      SubscribeToTask(_, call) {
        call.emit(snapshot("WORKING", begun), chunk(OLD.slice(9)), status("COMPLETED"));
      },
    },
    { capabilities: { streaming: true } },
  );
  let token = OLD;
  const first = await delegating({ url: other.url, credentials: () => token });
  const { id } = await first.wire.start("go");
  await expect.poll(() => dumpStore(first)).toContain("Halfway");

  token = NEW;
  const running = await first.restart();
  expect(artifactText(await running.wire.until(id, "COMPLETED"))).toBe("Sent [redacted]");
  await expectNowhere(running);
});

test("each token is stored before it is sent, and masked however many came after it", async () => {
  const polls = 110;
  let [minted, hasRestarted, running] = [0, false, undefined];
  const unkept = [];
  const other = await foreign({
    SendMessage: () => ({ task: taskIn("WORKING") }),
    async GetTask(_, call) {
      const tokens = other.calls.map(tokenOf);
      if (hasRestarted) return taskIn("COMPLETED", withText(tokens.join(" ")));
      if (tokens.length > polls) return undefined;
      if ((await countRows(running, "secrets")) < tokens.length) unkept.push(tokenOf(call));
      return taskIn("WORKING", withText(".".repeat(tokens.length)));
    },
  });
  const credentials = () => `${OLD}-${++minted}`;
  running = await delegating({ url: other.url, credentials, pollInterval: 1 });
  const { id } = await running.wire.start("go");
  await expect.poll(() => other.calls.length).toBeGreaterThan(polls);

  hasRestarted = true;
  running = await running.restart();
  const words = artifactText(await running.wire.until(id, "COMPLETED")).split(" ");
  expect([new Set(words), unkept]).toEqual([new Set(["[redacted]"]), []]);
  await expectNowhere(running);
});

test.each(["JSONRPC", "HTTP+JSON", "GRPC"])(
  "over %s, the token of an answer is kept",
  async (binding) => {
    const worker = await child(
      async (task) => {
        await task.ask("one", "First?");
        await task.ask("two", "Second?");
        return OLD;
      },
      { grpcPort: binding === "GRPC" ? 0 : undefined },
    );
    let token = NEW;
    const first = await delegating({ url: worker.url, binding, credentials: () => token });
    const { id } = await first.wire.send("go");
    token = OLD;
    await first.wire.send("yes", { taskId: id });

    token = NEW;
    const running = await first.restart();
    expect(artifactText(await running.wire.send("yes", { taskId: id }))).toBe("[redacted]");
  },
);

test.each([
  ["no credentials", undefined, 0],
  ["a header that is no secret", () => ({ "x-request-id": crypto.randomUUID() }), 0],
  ["one token", () => OLD, 1],
])("a child that is polled with %s has as many secrets stored", async (_, credentials, count) => {
  const other = await foreign({
    SendMessage: () => ({ task: taskIn("WORKING") }),
    GetTask: () => (other.count("GetTask") < 4 ? taskIn("WORKING") : asking()),
  });
  const running = await delegating({ url: other.url, credentials, pollInterval: 1 });
  await running.wire.send("go");
  expect(await countRows(running, "secrets")).toBe(count);
});
