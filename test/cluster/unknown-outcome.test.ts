/** The connection breaks around a commit, so the node cannot know whether it was applied. */

import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { databaseLink } from "../support/database-link.ts";
import { freshPostgres } from "../support/stores.ts";
import { artifactText, stateOf } from "../support/wire.ts";
import { chunksOf, createCluster, logOf, ROUTES } from "./cluster.ts";

/** Each breaks one commit. What it returns is run once the node has recovered. */
const CUTS = [
  ["before it reaches the server", (commit) => void commit.cut()],
  ["after the server has applied it", (commit) => commit.deliver().then(() => void commit.cut())],
  ["and reaches the server after its repeat", (commit) => commit.cut() && commit.deliver],
];

const RETRYABLE = { code: -32603, status: 503 };

describe.each(ROUTES)("a node %s", (_, route) => {
  test.each(CUTS)("applies each kind of commit once when it is cut %s", async (_, cut) => {
    const cluster = createCluster(await route(freshPostgres()));
    const link = await databaseLink(cluster.store);
    // A task whose creation went unacknowledged waits for its lease to run out.
    const x = await cluster.node("x", { store: link.url, lease: "3s" });

    /** Cuts the commit that holds `marker`. `recover` ends with the task where it should be. */
    async function cutting(marker, act, recover) {
      const cutDone = link.catch("commit_", marker).then(cut);
      const acted = await act();
      const arriveLate = await cutDone;
      const recovered = await recover(acted);
      await arriveLate?.();
      return recovered;
    }
    const refused = (call) => () => expect(call()).rejects.toMatchObject(RETRYABLE);
    const statesOf = async (id) => (await logOf(x, id)).flatMap((event) => stateOf(event) ?? []);
    cluster.open("middle", "end");

    const runsOwn = { "a chunk": "two ", "a step": '"name":"first"', "the end": "STATE_COMPLETED" };
    for (const [kind, marker] of Object.entries(runsOwn)) {
      const start = () => x.wire.start("relay");
      const { id } = await cutting(marker, start, ({ id }) => x.wire.until(id, "COMPLETED"));
      expect(chunksOf(await logOf(x, id)), kind).toEqual(["one ", "two ", "three from x", "", "x"]);
      expect(cluster.journal(id), kind).toEqual(["x:first", "x:second", "x:third"]);
    }

    const ask = () => x.wire.start("question");
    const parked = await cutting("Which colour?", ask, ({ id }) =>
      x.wire.until(id, "INPUT_REQUIRED"),
    );
    const answerFields = { taskId: parked.id, messageId: randomUUID() };
    const answer = () => x.wire.send("crimson", answerFields);
    const answered = await cutting("crimson", refused(answer), answer);
    expect(artifactText(answered, "out")).toBe("crimson");
    expect(await statesOf(parked.id), "a park and an answer").toEqual([
      "SUBMITTED",
      "WORKING",
      "INPUT_REQUIRED",
      "WORKING",
      "COMPLETED",
    ]);
    expect(cluster.journal(parked.id)).toEqual(["x:before", "x:after"]);

    const messageId = randomUUID();
    const send = () => x.wire.send("quick", { messageId });
    const sent = await cutting(messageId, refused(send), send);
    expect(cluster.journal(sent.id), "a send").toEqual(["x:only"]);

    const { id } = await x.wire.send("question");
    const cancel = () => x.wire.cancel(id);
    const confirm = () => cancel().catch((error) => expect(error.code).toBe(-32002));
    await cutting("STATE_CANCELED", refused(cancel), confirm);
    expect(await statesOf(id), "a cancel").toEqual([
      "SUBMITTED",
      "WORKING",
      "INPUT_REQUIRED",
      "CANCELED",
    ]);

    expect((await x.wire.rpc("ListTasks", {})).totalSize).toBe(6);
  });
});

test.each(CUTS)(
  "a parked run takes its lease back through a commit that is cut %s",
  async (_, cut) => {
    const cluster = createCluster(freshPostgres());
    const link = await databaseLink(cluster.store);
    const x = await cluster.node("x", { store: link.url });
    const { id } = await x.wire.start("unseen");
    await expect
      .poll(() => cluster.sql("SELECT holder FROM $schema.tasks"))
      .toEqual([{ holder: null }]);

    const cutDone = link.catch("commit_", '"hold"').then(cut);
    cluster.open("end");
    const arriveLate = await cutDone;

    await x.wire.until(id, "COMPLETED");
    await arriveLate?.();
    expect(cluster.journal(id)).toEqual(["x:late"]);
  },
);
