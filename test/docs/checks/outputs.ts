/** Samples of output and of the wire: each is compared with what Longhaul gives. */

import { join } from "node:path";
import { crashTest } from "longhaul/testing";
import { expect, vi } from "vitest";
import digest from "../../../examples/digest/agent.ts";
import { runCli, spawnServer } from "../../support/process.ts";
import { startServer, testAgent } from "../../support/server.ts";
import { generationOf } from "../../support/wire.ts";
import { ROOT } from "../pages.ts";

const UUID = /[\da-f]{8}-[\da-f-]{27}/g;

const jsonLines = (text) => text.trim().split("\n").map(JSON.parse);

/** A value with the type of each leaf in place of the leaf. */
function shapeOf(value) {
  return JSON.parse(JSON.stringify(value), (_, each) =>
    typeof each === "object" ? each : typeof each,
  );
}

function expectShapesAmong(sample, actual) {
  for (const line of jsonLines(sample)) expect(actual.map(shapeOf)).toContainEqual(shapeOf(line));
}

export const OUTPUTS = {
  async "docs/backup.md#the-export-format"(sample) {
    const { wire, store } = await startServer(() => "Done");
    await wire.send("go");
    const lines = jsonLines((await runCli(["export", "--store", store])).stdout);
    const [header, table, row] = [
      lines[0],
      ...lines.slice(lines.findIndex((line) => line.table === "sends")),
    ];
    const { counts, ...end } = lines.at(-1);

    // The sample has one table of many.
    expectShapesAmong(sample, [header, table, row, { counts: { sends: counts.sends }, ...end }]);
    const [{ version, storeFormat }, { columns }] = jsonLines(sample);
    expect([header, table]).toMatchObject([{ version, storeFormat }, { columns }]);
  },

  async "docs/serving.md#logs"(sample) {
    const agent = join(ROOT, "test/docs/reader/agent.ts");
    const { wire, output } = await spawnServer([agent, "--store", "memory"]);
    await wire.send("yes", { taskId: (await wire.send("go")).id });
    await expect.poll(() => output.stderr).toMatch(/"msg":"artifact".*\n$/s);

    expectShapesAmong(sample, jsonLines(output.stderr));
  },

  async "docs/storage.md#large-files"(sample) {
    const { url, metadata, ...names } = JSON.parse(sample);
    const raw = Buffer.alloc(300_000).toString("base64");
    const { wire } = await startServer(() => [{ raw, ...names }]);
    const [part] = (await wire.send("go")).artifacts[0].parts;
    const formOf = (link) => link.replace(/^.*\/\/[^/]+|(?<=files\/|=)[^?&]+/g, "");

    expect(shapeOf(part)).toEqual(shapeOf(JSON.parse(sample)));
    expect(formOf(part.url)).toBe(formOf(url));
  },

  async "docs/cli.md#output"(sample) {
    const { wire } = await startServer(digest);
    const { id } = await wire.send([{ raw: btoa("Yeast lifts dough."), filename: "notes.md" }]);
    const { stdout } = await runCli(["send", "-a", wire.url, "--task-id", id, "yeast"]);

    expect(stdout.replace(UUID, "ID")).toContain(sample.replace(UUID, "ID").trimEnd());
  },

  async "docs/testing.md#crash-tests"(sample) {
    // So that the runs with no crash agree.
    vi.spyOn(Math, "random").mockReturnValue(0.25);
    const shop = testAgent((task) => task.step(Math.random() < 0.5 ? "sample" : "ship", () => {}));
    const { message } = await crashTest(shop, (agent) => agent.send("go")).catch((error) => error);
    const placeless = (text) => text.replace(/ at \/.*/, "");

    expect(placeless(message)).toContain(placeless(sample).split("…")[0]);
  },

  async "docs/protocol.md#replay"(sample) {
    const { wire } = await startServer(async (task) => {
      for (const name of "abcdefgh") await task.step(name, (step) => step.progress(name));
    });
    const { id } = await wire.send("go");
    const headers = sample
      .trim()
      .split("\n")
      .map((line) => line.split(": "));
    const [first] = await (await wire.with(Object.fromEntries(headers)).subscribe(id)).all();

    expect(generationOf(first)).toBe(8);
  },
};
