/** The official SDK's client drives the digest example, knowing nothing of Longhaul. */

import { readFileSync } from "node:fs";
import {
  ListTasksRequest,
  Role,
  SendMessageRequest,
  StreamResponse,
  TaskPushNotificationConfig,
  TaskState,
} from "@a2a-js/sdk";
import { ClientFactory, ClientFactoryOptions } from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";
import {
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import { apiKeys } from "longhaul";
import { describe, expect, test } from "vitest";
import digest from "../../examples/digest/agent.ts";
import { localWebhooks, startHook } from "../support/hook.ts";
import { startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";

const {
  TASK_STATE_SUBMITTED: SUBMITTED,
  TASK_STATE_WORKING: WORKING,
  TASK_STATE_INPUT_REQUIRED: INPUT_REQUIRED,
  TASK_STATE_COMPLETED: COMPLETED,
  TASK_STATE_CANCELED: CANCELED,
  TASK_STATE_REJECTED: REJECTED,
} = TaskState;

const DOCUMENTS = ["bread.md", "brewing.txt"].map((filename) => ({
  filename,
  raw: readFileSync(
    new URL(`../../examples/digest/samples/${filename}`, import.meta.url),
    "base64",
  ),
}));

const HOPS = `# Digest: hops

> Hops go in at the start of the boil for bitterness, and at the end for aroma. \\[1\\]

## Sources

1. brewing.txt, line 6
`;

// The SDK's types require it, and its gRPC client sends a missing one as "undefined".
const tenant = "";

function request(content, fields, configuration) {
  return SendMessageRequest.fromJSON({ message: userMessage(content, fields), configuration });
}

const textOf = ({ parts }) => parts.map((part) => part.content.value).join("");
const payloads = (events, kind) =>
  events.filter(({ payload }) => payload.$case === kind).map(({ payload }) => payload.value);
const streamedText = (events) =>
  payloads(events, "artifactUpdate")
    .map(({ artifact }) => textOf(artifact))
    .join("");
const lastState = (events) => events.at(-1).payload.value.status.state;

async function drain(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
}

describe.each(["JSONRPC", "HTTP+JSON", "GRPC"])("over %s", (binding) => {
  const start = (options) =>
    startServer(digest, { grpcPort: binding === "GRPC" ? 0 : undefined, ...options });

  async function connect({ server }) {
    const options = ClientFactoryOptions.createFrom(ClientFactoryOptions.default, {
      transports: [new GrpcTransportFactory()],
      preferredTransports: [binding],
    });
    const client = await new ClientFactory(options).createFromUrl(server.url);
    expect(client.transport.protocolName).toBe(binding);
    return client;
  }

  /** A client, and a task of its own that is waiting for a topic. */
  async function parked(options) {
    const running = await start(options);
    const client = await connect(running);
    return { running, client, task: await client.sendMessage(request(DOCUMENTS)) };
  }

  test("reads the card, and gets a bare message", async () => {
    const client = await connect(await start());
    expect(await client.getAgentCard()).toMatchObject({
      name: "digest",
      capabilities: { streaming: true },
    });

    const message = await client.sendMessage(request("help"));
    expect(message.role).toBe(Role.ROLE_AGENT);
    expect(textOf(message)).toContain("Send me Markdown");
  });

  test("sends files, answers the question and gets the digest", async () => {
    const { client, task } = await parked();
    expect(task.status.state).toBe(INPUT_REQUIRED);
    expect(textOf(task.status.message)).toContain("1. yeast");

    const done = await client.sendMessage(request("Hops", { taskId: task.id }));
    expect(done).toMatchObject({ id: task.id, status: { state: COMPLETED } });
    expect(done.artifacts.map(textOf)).toEqual([HOPS]);
    expect(done.artifacts[0].parts[0].mediaType).toBe("text/markdown");

    const { history } = await client.getTask({ tenant, id: task.id });
    const sent = history[0].parts.map(({ content }) => content.value.toString("base64"));
    expect(sent).toEqual(DOCUMENTS.map(({ raw }) => raw));
    const latest = await client.getTask({ tenant, id: task.id, historyLength: 1 });
    expect(latest.history.map(textOf)).toEqual(["Hops"]);
  });

  test("returns at once if asked to, and polls", async () => {
    const client = await connect(await start());
    const { id, status } = await client.sendMessage(
      request(DOCUMENTS, {}, { returnImmediately: true }),
    );
    expect([SUBMITTED, WORKING]).toContain(status.state);
    await expect
      .poll(async () => (await client.getTask({ tenant, id })).status.state)
      .toBe(INPUT_REQUIRED);
  });

  test("streams progress up to the question, then the digest in chunks", async () => {
    const client = await connect(await start());
    const asking = await drain(client.sendMessageStream(request(DOCUMENTS)));
    const said = payloads(asking, "statusUpdate").flatMap(({ status }) => status.message ?? []);
    expect(asking[0].payload.$case).toBe("task");
    expect(said.map(textOf)).toEqual([
      "Indexing bread.md (1 of 2)",
      "Indexing brewing.txt (2 of 2)",
      expect.stringContaining("Which topic"),
    ]);
    expect(lastState(asking)).toBe(INPUT_REQUIRED);

    const taskId = asking[0].payload.value.id;
    const writing = await drain(client.sendMessageStream(request("hops", { taskId })));
    const flags = payloads(writing, "artifactUpdate").map((each) => [each.append, each.lastChunk]);
    expect(flags).toEqual([[false, false], ...Array(3).fill([true, false]), [true, true]]);
    expect(streamedText(writing)).toBe(HOPS);
    expect(lastState(writing)).toBe(COMPLETED);
  });

  test("resubscribes after a restart, and follows the task to its end", async () => {
    const { running, task } = await parked();
    const client = await connect(await running.restart());

    const stream = client.resubscribeTask({ tenant, id: task.id });
    const { value: snapshot } = await stream.next();
    expect(snapshot.payload).toMatchObject({ $case: "task", value: { status: task.status } });

    await client.sendMessage(request("hops", { taskId: task.id }));
    const events = await drain(stream);
    expect(streamedText(events)).toBe(HOPS);
    expect(lastState(events)).toBe(COMPLETED);
  });

  test("lists tasks by page, state and context", async () => {
    const { client, task: waiting } = await parked();
    const rejected = await client.sendMessage(request([{ filename: "a.pdf", raw: "JVBERg==" }]));
    const list = (filter) => client.listTasks(ListTasksRequest.fromJSON(filter));
    const ids = ({ tasks }) => tasks.map(({ id }) => id);

    const first = await list({ pageSize: 1 });
    const second = await list({ pageSize: 1, pageToken: first.nextPageToken });
    expect([ids(first), ids(second)]).toEqual([[rejected.id], [waiting.id]]);
    expect(second).toMatchObject({ totalSize: 2, nextPageToken: "" });

    expect(ids(await list({}))).toEqual([rejected.id, waiting.id]);
    expect(ids(await list({ status: REJECTED }))).toEqual([rejected.id]);
    expect(ids(await list({ contextId: waiting.contextId }))).toEqual([waiting.id]);
  });

  test("cancels a task, which ends its subscribers' streams", async () => {
    const { client, task } = await parked();
    const stream = client.resubscribeTask({ tenant, id: task.id });
    await stream.next();

    expect((await client.cancelTask({ tenant, id: task.id })).status.state).toBe(CANCELED);
    expect(lastState(await drain(stream))).toBe(CANCELED);
  });

  test("manages push configurations, and can read what is posted", async () => {
    const hook = await startHook();
    const { client, task } = await parked(localWebhooks());
    const key = (id) => ({ tenant, taskId: task.id, id });
    for (const id of ["kept", "dropped"]) {
      const config = TaskPushNotificationConfig.fromJSON({ ...key(id), url: hook.url });
      await client.createTaskPushNotificationConfig(config);
    }
    await client.deleteTaskPushNotificationConfig(key("dropped"));
    const { configs } = await client.listTaskPushNotificationConfig({
      ...key(),
      pageSize: 0,
      pageToken: "",
    });
    expect(configs).toMatchObject([{ id: "kept", url: hook.url }]);
    expect(await client.getTaskPushNotificationConfig(key("kept"))).toEqual(configs[0]);

    await client.sendMessage(request("hops", { taskId: task.id }));
    const posted = await hook.until("COMPLETED");
    expect(streamedText(posted.map(StreamResponse.fromJSON))).toBe(HOPS);
  });

  test("authenticates as the card says, and gets the extended card", async () => {
    const key = "a-key-that-is-too-long-to-be-guessed";
    const client = await connect(
      await start({
        authenticate: apiKeys({ keys: [{ id: "ann", key }] }),
        extendedCard: (_, { caller }) => ({ description: `For ${caller.id}` }),
      }),
    );
    const [{ scheme }] = Object.values(client.agentCard.securitySchemes);
    const options = { serviceParameters: { [scheme.value.name]: key } };

    await expect(client.sendMessage(request("help"))).rejects.toThrow(/credentials|401/i);
    expect(textOf(await client.sendMessage(request("help"), options))).toContain("Send me");
    expect((await client.getAgentCard(options)).description).toBe("For ann");
  });

  test("gets its own error for an unknown task", async () => {
    const client = await connect(await start());
    const id = "unknown";
    await expect(client.getTask({ tenant, id })).rejects.toThrow(TaskNotFoundError);
    await expect(client.cancelTask({ tenant, id })).rejects.toThrow(TaskNotFoundError);
    await expect(client.resubscribeTask({ tenant, id }).next()).rejects.toThrow(TaskNotFoundError);
    await expect(client.sendMessage(request("1", { taskId: id }))).rejects.toThrow(
      TaskNotFoundError,
    );
  });

  test("gets its own errors for a finished task", async () => {
    const { client, task } = await parked();
    const { id } = await client.sendMessage(request("1", { taskId: task.id }));

    await expect(client.cancelTask({ tenant, id })).rejects.toThrow(TaskNotCancelableError);
    await expect(client.resubscribeTask({ tenant, id }).next()).rejects.toThrow(
      UnsupportedOperationError,
    );
    await expect(client.sendMessage(request("2", { taskId: id }))).rejects.toThrow(
      UnsupportedOperationError,
    );
  });

  test("is told why a message or an answer was refused", async () => {
    const { client, task } = await parked();
    const empty = client.sendMessage(request([]));
    await expect(empty).rejects.toThrow(RequestMalformedError);
    await expect(empty).rejects.toThrow("message.parts");

    const unfit = client.sendMessageStream(request("astronomy", { taskId: task.id })).next();
    await expect(unfit).rejects.toThrow(RequestMalformedError);
    await expect(unfit).rejects.toThrow("Give a number from 1 to 8");
    expect((await client.getTask({ tenant, id: task.id })).status.state).toBe(INPUT_REQUIRED);
  });
});
