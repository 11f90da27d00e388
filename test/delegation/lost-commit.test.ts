/** A child's connection to its database breaks as it commits the new task. */

import { connect } from "longhaul/client";
import { expect, test } from "vitest";
import { parseLocation } from "../../src/store/location.ts";
import { createPool, rethrowFromCommit } from "../../src/store/postgres/connection.ts";
import { databaseLink } from "../support/database-link.ts";
import { freePort } from "../support/ports.ts";
import { freshPostgres } from "../support/stores.ts";
import { artifactText, userMessage } from "../support/wire.ts";
import { child, parent } from "./scene.ts";

async function childThatLosesAnAnswer() {
  const link = await databaseLink(freshPostgres());
  const running = await child(() => "first", { store: link.url, lease: "1s", grpcPort: 0 });
  const cutting = link.catch("commit_", "the job");
  cutting.then((commit) => commit.deliver().then(() => commit.cut()));
  return running;
}

test("a child that may have stored the task is asked again, and the next is not", async () => {
  const [first, second] = [await childThatLosesAnAnswer(), await child(() => "second")];
  const { wire } = await parent({ to: [first.url, second.url] });

  expect(artifactText(await wire.send("the job"))).toBe("first");
  expect([await first.states(), await second.states()]).toEqual([["COMPLETED"], []]);
});

test.each([{ binding: "HTTP+JSON" }, { binding: "GRPC" }, { protocolVersion: "0.3" }])(
  "the doubt reaches a client with %o",
  async (options) => {
    const { calls } = await connect((await childThatLosesAnAnswer()).url, options);
    await expect(calls.sendMessage({ message: userMessage("the job") })).rejects.toMatchObject({
      code: "UNAVAILABLE",
      isOutcomeUnknown: true,
    });
  },
);

test("a database that cannot be reached leaves no doubt, so the next agent may be tried", async () => {
  const { run, close } = createPool(parseLocation(`postgres://127.0.0.1:${await freePort()}/x`));
  const failure = await run("SELECT 1")
    .catch(rethrowFromCommit)
    .catch((error) => error);
  await close();
  expect(failure).toMatchObject({ code: "UNAVAILABLE", isOutcomeUnknown: false });
});
