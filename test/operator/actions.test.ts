import { expect, test } from "vitest";
import { forever } from "../support/gate.ts";
import { localWebhooks, startHook, startWithHook } from "../support/hook.ts";
import { dumpStore } from "../support/server.ts";
import { artifactText, statusText, Wire } from "../support/wire.ts";
import { asks, entries, operated } from "./scene.ts";

const actionsOn = async (api, id) =>
  entries(await api.get(`tasks/${id}`), "action").map(({ action, by }) => `${action} by ${by}`);

test("an operator starts a task and answers it; a stale answer is refused and not recorded", async () => {
  const { api, wire } = await operated(
    async (task) => `${await asks(task)} ${(await task.ask("sure", "Sure?")).text}`,
  );
  expect((await api.get("agents")).agents).toMatchObject([{ name: "test", path: "/agents/test" }]);
  expect(await api.post("agents/other/messages", { parts: [{ text: "go" }] })).toMatchObject({
    status: 404,
  });
  expect(await api.post("agents/test/messages", { parts: [{}] })).toMatchObject({ status: 400 });

  const { taskId } = await api.post("agents/test/messages", { parts: [{ text: "go" }] });
  const answer = (question, text) =>
    api.post(`tasks/${taskId}/answer`, { question, parts: [{ text }] });
  await wire.until(taskId, "INPUT_REQUIRED");
  await answer("approve", "yes");
  await wire.until(taskId, "INPUT_REQUIRED");
  expect(await answer("approve", "no")).toMatchObject({
    status: 409,
    message: 'The question "approve" is not open',
  });
  await answer("sure", "quite");

  expect(artifactText(await wire.until(taskId, "COMPLETED"))).toBe("yes quite");
  expect(await actionsOn(api, taskId)).toEqual(
    ["send", "answer", "answer"].map((name) => `${name} by Night shift`),
  );
  expect(await api.ids("caller=operator")).toEqual([taskId]);
});

test("an operator supplies a credential and cancels for a caller, and no reply holds the secret", async () => {
  const run = async (task) => {
    const { credential } = await task.authorize("bank", "Log in");
    await task
      .step("call", () => Promise.reject(new Error(`Bad ${credential.reveal()}`)))
      .catch(forever);
  };
  const running = await operated(run, { authenticate: () => ({ id: "a caller" }) });
  const { api, wire } = running;
  const { id } = await wire.send("go");
  expect((await api.get("inbox")).items).toMatchObject([{ operation: "authorize" }]);
  await api.post(`tasks/${id}/credential`, { question: "bank", credential: "the-bank-token" });
  const exported = async () => JSON.stringify(await api.get(`tasks/${id}/export`));
  await expect.poll(exported).toContain("Bad [redacted]");
  expect(
    (await exported()) + JSON.stringify(running.logs) + (await dumpStore(running)),
  ).not.toContain("the-bank-token");

  await api.post(`tasks/${id}/cancel`, { reason: "It hangs\0" });
  expect(statusText(await wire.get(id))).toBe("Cancelled by Night shift: It hangs\0");
  expect(await api.post(`tasks/${id}/cancel`)).toMatchObject({ status: 409 });
  expect(await actionsOn(api, id)).toEqual(["credential by Night shift", "cancel by Night shift"]);
});

test("a webhook shows its attempts without its secrets, and is redriven", async () => {
  const hook = await startHook(() => 410);
  const { api, wire } = await operated(() => "done", localWebhooks());
  const { id } = await startWithHook(wire, { url: `${hook.url}/hush?key=hush`, token: "hush" });
  const webhooks = async () => (await api.get(`tasks/${id}`)).webhooks;
  await expect.poll(webhooks).toMatchObject([{ state: "given up", attempts: [{ status: 410 }] }]);
  expect(JSON.stringify(await webhooks())).not.toContain("hush");

  hook.answer = () => 200;
  expect(await api.post(`tasks/${id}/redrive`)).toEqual({ count: 1 });
  await hook.until("COMPLETED");
  expect(await actionsOn(api, id)).toEqual(["redrive by Night shift"]);
});

test("the tree has each hop's state and cost, and cancelling a hop stops all below it", async () => {
  const relay = (name, to) => ({
    name,
    run: (task) => task.delegate(`to-${to}`, { to: `${server.url}/agents/${to}`, message: "go" }),
  });
  const leaf = async (task) => {
    await task.step("think", (step) => step.usage({ cost: 2 }));
    await task.sleep("rest", "1h");
  };
  const { api, server, wire } = await operated([
    relay("top", "middle"),
    relay("middle", "leaf"),
    { name: "leaf", run: leaf },
  ]);
  const { id } = await wire.start();
  const tree = (of = id) => api.get(`tasks/${of}/tree`);
  const shape = (state, cancel) => ({
    id,
    agent: "top",
    children: [
      {
        state,
        hop: { operation: "to-middle", isLocal: true, ...cancel },
        children: [{ state, hop: { operation: "to-leaf" }, usage: { cost: 2 }, children: [] }],
      },
    ],
  });
  await expect
    .poll(async () => (await tree()).children[0]?.children[0]?.usage)
    .toEqual({ cost: 2 });
  const [hop] = (await tree()).children;
  expect(await tree(hop.id)).toMatchObject(shape("TASK_STATE_WORKING"));
  expect(await api.ids("")).toHaveLength(3);

  await api.post(`tasks/${hop.id}/cancel`, { reason: "Too dear" });
  const cancel = { by: "Night shift", reason: "Too dear", isConfirmed: true };
  await expect.poll(tree).toMatchObject(shape("TASK_STATE_CANCELED", { cancel }));
  await new Wire(`${server.url}/agents/leaf`).until(hop.children[0].hop.taskId, "CANCELED");
  await wire.until(id, "FAILED");
});
