import { expect, test } from "vitest";
import { operated } from "./scene.ts";

test("a misspelt field is refused where the request would mean something else without it", async () => {
  const { api, wire, server } = await operated(async (task) => {
    await task.step("reserve", () => 1);
    task.fail("Declined");
  });
  const { id } = await wire.send("go");
  const naming = (field) => ({ status: 400, message: expect.stringContaining(field) });

  expect(await api.get("tasks?status=working")).toMatchObject(naming("status"));
  expect(
    await api.post(`tasks/${id}/retry`, { reRun: ["reserve"], reuseRest: true }),
  ).toMatchObject(naming("reRun"));
  expect(await api.post(`tasks/${id}/redrive`, { id: "hook" })).toMatchObject(naming('"id"'));
  await expect(server.webhooks.redrive({ taskID: id })).rejects.toThrow('Did you mean "taskId"?');
  await expect(server.webhooks.rotateKey({ revoked: true })).rejects.toThrow(
    'Did you mean "revoke"?',
  );
});
