import { expect, test, vi } from "vitest";
import { listTasks } from "../../src/tasks/listing.ts";
import { inspectStore, startServer } from "../support/server.ts";

test("a page of large tasks ends once it holds 4 MiB, and the next goes on from there", async () => {
  const scene = await startServer(() => {});
  const { wire } = scene;
  for (let count = 0; count < 3; count++) await wire.send("x".repeat(2_200_000));

  const first = await wire.rpc("ListTasks", {});
  const second = await wire.rpc("ListTasks", { pageToken: first.nextPageToken });
  expect([first.tasks.length, second.tasks.length, second.nextPageToken]).toEqual([2, 1, ""]);
  expect(new Set([...first.tasks, ...second.tasks].map(({ id }) => id)).size).toBe(3);

  // Nor is a task read for a page that has no room for it.
  const store = inspectStore(scene);
  const reads = vi.spyOn(store.log, "events");
  await listTasks({ store }, { owner: "", agent: "test" }, {});
  expect(new Set(reads.mock.calls.map(([id]) => id)).size).toBe(2);
});

test("a 0.3 list, which has no next page, is refused and not cut short", async () => {
  const { wire } = await startServer(() => {});
  for (let count = 0; count < 3; count++) await wire.send("x".repeat(2_200_000));
  const list = (query) =>
    fetch(`${wire.url}/v1/tasks${query}`, { headers: { "a2a-version": "0.3" } });

  const refused = await list("");
  expect([refused.ok, await refused.text()]).toEqual([
    false,
    expect.stringContaining("pageSize=2"),
  ]);
  expect((await (await list("?pageSize=2")).json()).length).toBe(2);
});
