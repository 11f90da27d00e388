import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { dumpStore, startServer } from "../support/server.ts";
import { artifactText, stateOf, statusText } from "../support/wire.ts";

const TOKEN = "tok-4f9a1c7e2b8d";
const supply = (wire, id, name = "crm") =>
  wire.http("POST", `/tasks/${id}/credentials/${name}`, { credential: TOKEN });

describe("authorize", () => {
  test("G3: parks in AUTH_REQUIRED, keeps the stream, and goes on when a credential is supplied", async () => {
    const { wire } = await startServer(async (task) => {
      const { credential } = await task.authorize("crm", "Sign in");
      return `${credential.reveal().length}`;
    });
    const stream = await wire.sendStream();
    const { statusUpdate } = await stream.until((event) => stateOf(event) === "AUTH_REQUIRED");
    const { expiresAt } = statusUpdate.status.message.metadata["urn:longhaul:question"];
    expect(Date.parse(expiresAt) - Date.parse(statusUpdate.status.timestamp)).toBe(15 * 60_000);

    expect((await supply(wire, statusUpdate.taskId, "other")).status).toBe(400);
    expect((await supply(wire, statusUpdate.taskId)).status).toBe(200);
    expect((await stream.all()).at(-2).artifactUpdate.artifact.parts).toEqual([
      { text: `${TOKEN.length}` },
    ]);
    expect((await supply(wire, statusUpdate.taskId)).status).toBe(400);
  });

  test.each([
    ["a credential", (wire, id) => supply(wire, id), ({ credential }) => credential.reveal()],
    [
      "a message",
      (wire, id) => wire.start(`use ${TOKEN} please`, { taskId: id }),
      ({ message }) => message.text.split(" ")[1],
    ],
  ])(
    "%s survives a restart, and is in no reply, log line or stored row",
    async (_, give, reveal) => {
      const revealed = [];
      const first = await startServer(async (task) => {
        const given = await task.authorize("crm", "?");
        const stored = await task.step("keep", () => given);
        revealed.push(reveal(stored));
        await task.artifact(
          "printed",
          `${inspect(given)} ${JSON.stringify(given)} ${Object.values(given)}`,
        );
        await task
          .step("leak", () => Promise.reject(new Error(`401 for ${reveal(given)}`)))
          .catch(() => {});
        await task.ask("pause", "?");
        throw new Error(`still ${reveal(given)}`);
      });
      const { id } = await first.wire.send("go");
      await give(first.wire, id);
      await first.wire.until(id, "INPUT_REQUIRED");
      const rows = await dumpStore(first);

      const second = await first.restart();
      const task = await second.wire.send("go on", { taskId: id });
      const events = await (await second.wire.replay(id)).all();
      expect(revealed).toEqual([TOKEN, TOKEN]);
      expect(artifactText(task, "printed").match(/\[redacted\]/g)).toHaveLength(3);
      expect(rows).toContain("401 for [redacted]");
      expect(
        JSON.stringify([task, events, first.logs, second.logs, rows, await dumpStore(second)]),
      ).not.toContain(TOKEN);
    },
  );

  test("takes a credential only from the task's owner, and only for an authorize", async () => {
    const { wire } = await startServer((task) => task[task.input.text]("crm", "?"), {
      authenticate: ({ headers }) => ({ id: headers["x-user"] ?? "ann" }),
    });
    const [authorizing, asking] = [await wire.send("authorize"), await wire.send("ask")];
    expect((await supply(wire.with({ "x-user": "bob" }), authorizing.id)).status).toBe(404);
    expect((await supply(wire, asking.id)).status).toBe(400);
    expect([await wire.get(authorizing.id), await wire.get(asking.id)]).toEqual([
      authorizing,
      asking,
    ]);
  });

  test("that nobody answers ends the task with a reason", async () => {
    const { wire } = await startServer((task) => task.authorize("crm", "?", { timeout: "10ms" }));
    const failed = await wire.until((await wire.start()).id, "FAILED");
    expect(statusText(failed)).toBe('Timed out: no authorization for "crm" came within 10 ms');
  });
});
