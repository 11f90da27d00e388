import { expect, test } from "vitest";
import { ANSWERER_KEY } from "../../src/tasks/answers.ts";
import { as, state } from "../server/scene.ts";
import { inspectStore, startServer } from "../support/server.ts";
import { artifactText, refusal, stateOf } from "../support/wire.ts";

const HOOK = { id: "hook", url: "http://127.0.0.1:9/hook" };

/** `x-user` is `ID` or `ID@TENANT`. */
function authenticate({ headers }) {
  const [id, tenant] = headers["x-user"].split("@");
  return { id, tenant };
}

async function run(task) {
  if (task.input.text === "sign in") return void (await task.authorize("crm", "Sign in"));
  const { answeredBy } = await task.ask("approve", "Approve?");
  return `${task.caller.id} by ${answeredBy?.id ?? "herself"}`;
}

async function scene(policy, text = "go") {
  const started = await startServer(run, {
    authenticate,
    policy,
    webhooks: { allow: ["127.0.0.1"] },
  });
  const [ann, bob] = [as(started.wire, "ann"), as(started.wire, "bob")];
  return { ...started, ann, bob, task: await ann.send(text) };
}

const reasonOf = (call) =>
  call.then(
    () => "allowed",
    (error) => error.reason,
  );

test.each(["read", "answer", "cancel"])(
  "a policy that allows %s allows only that",
  async (allowed) => {
    const { bob, task } = await scene(async ({ action }) => action === allowed);
    const when = (action) => (action === allowed ? "allowed" : "TASK_NOT_FOUND");

    expect(await reasonOf(bob.get(task.id))).toBe(when("read"));
    expect(await reasonOf(bob.subscribe(task.id))).toBe(when("read"));
    expect(await reasonOf(bob.send("yes", { taskId: task.id }))).toBe(when("answer"));
    expect(await reasonOf(bob.cancel(task.id))).toBe(when("cancel"));
  },
);

test("the policy is told who asks about what, and is not asked about the owner or across tenants", async () => {
  const asked = [];
  const { wire, ann, bob, task } = await scene((request) => asked.push(request) > 0);
  await ann.get(task.id);
  expect(await reasonOf(as(wire, "bob@acme").get(task.id))).toBe("TASK_NOT_FOUND");
  expect(await reasonOf(bob.rpc("GetTask", { id: task.id, tenant: "acme" }))).toBe(
    "TASK_NOT_FOUND",
  );
  const theirs = await as(wire, "ann@acme").send("go");
  for (const tenant of [undefined, "acme"])
    expect(await reasonOf(bob.rpc("GetTask", { id: theirs.id, tenant }))).toBe("TASK_NOT_FOUND");
  expect(asked).toEqual([]);

  await bob.get(task.id);
  const { id, contextId, status } = task;
  const about = { id, contextId, agent: "test", state: status.state, question: "approve" };
  expect(asked).toEqual([
    { caller: { id: "bob" }, action: "read", task: { ...about, caller: { id: "ann" } } },
  ]);
  expect((await as(wire, "bob@acme").get(theirs.id)).id).toBe(theirs.id);
});

test.each([
  ["throws", () => Promise.reject(new Error("The directory is down")), 1],
  ["gives what is only truthy", () => "no", 0],
])("a policy that %s hides the task", async (_, policy, errors) => {
  const { bob, task, logs } = await scene(policy);
  expect((await refusal(bob.get(task.id))).message).toBe(`Task ${task.id} was not found`);
  expect(logs.filter(({ msg }) => msg === "the policy failed")).toHaveLength(errors);
});

test("whoever else answers or cancels is recorded, and nobody can say it was another", async () => {
  const { ann, bob, task } = await scene(() => true);
  const metadata = { [ANSWERER_KEY]: { id: "the director" } };

  const done = await bob.send("yes", { taskId: task.id, metadata });
  expect(artifactText(done)).toBe("ann by bob");
  expect(done.history.at(-1).metadata).toEqual({ [ANSWERER_KEY]: { id: "bob" } });

  const own = await ann.send("yes", { taskId: (await ann.send("go")).id, metadata });
  expect(artifactText(own)).toBe("ann by herself");
  expect((await bob.cancel((await ann.send("go")).id)).metadata.cancelledBy).toBe("bob");
});

test("no policy shares a task's listing, webhooks or authorization", async () => {
  const { ann, bob, task } = await scene(() => true, "sign in");
  const taskId = task.id;
  await ann.rpc("CreateTaskPushNotificationConfig", { taskId, ...HOOK });

  expect((await bob.list()).totalSize).toBe(0);
  for (const attempt of [
    () => bob.rpc("CreateTaskPushNotificationConfig", { taskId, ...HOOK }),
    () => bob.rpc("GetTaskPushNotificationConfig", { taskId, id: HOOK.id }),
    () => bob.rpc("ListTaskPushNotificationConfigs", { taskId }),
    () => bob.rpc("DeleteTaskPushNotificationConfig", { taskId, id: HOOK.id }),
    () => bob.send("yes", { taskId }, { taskPushNotificationConfig: HOOK }),
    () => bob.supply(taskId, "crm", "a token"),
  ]) {
    expect(await reasonOf(attempt())).toBe("TASK_NOT_FOUND");
  }
  expect((await refusal(bob.send("my token", { taskId }))).message).toContain("own caller");
  expect(state(await ann.get(taskId))).toBe("AUTH_REQUIRED");
});

test("a result that only others have seen does not count as received", async () => {
  const started = await startServer(run, {
    authenticate,
    policy: () => true,
    retention: [{ after: "1d", onlyIfReceived: true }],
  });
  const [ann, bob] = [as(started.wire, "ann"), as(started.wire, "bob")];
  const [seen, unseen, cancelled] = [
    await ann.send("go"),
    await ann.send("go"),
    await ann.send("go"),
  ];

  const watching = await bob.subscribe(unseen.id);
  for (const { id } of [seen, unseen]) await bob.send("yes", { taskId: id });
  expect(stateOf((await watching.all()).at(-1))).toBe("COMPLETED");
  await bob.get(unseen.id);
  await bob.cancel(cancelled.id);
  await ann.get(seen.id);

  const { tasks } = inspectStore(await started.restart());
  const isReceived = async ({ id }) => (await tasks.get(id)).receivedAt > 0;
  expect(await Promise.all([seen, unseen, cancelled].map(isReceived))).toEqual([
    true,
    false,
    false,
  ]);
});
