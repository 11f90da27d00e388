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

test("a webhook can be redriven as it was listed, and its token is not logged", async () => {
  const { wire, server, logs } = await operated(() => "done");
  const { id: taskId } = await wire.send("go");
  const listed = { taskId, id: "hook", url: "http://127.0.0.1/", token: "t0ken", attempts: [] };

  expect(await server.webhooks.redrive(listed)).toBe(0);
  expect(JSON.stringify(logs)).not.toContain("t0ken");
});
