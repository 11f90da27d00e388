/** What users do, each at a usual size. None of these inputs was used for tuning. */

import assert from "node:assert/strict";
import { hash, randomBytes, randomUUID } from "node:crypto";
import type { Part, Task } from "longhaul";
import { mapAtMost, send, sending } from "../../harness/calls.ts";
import { artifactsOf, type Job, shortTask, textOf, textsOf } from "../../harness/jobs.ts";
import type { Load } from "../../harness/load.ts";
import type { Server } from "../../harness/server.ts";
import type { Result } from "../../interfaces/line.ts";
import { chunkTexts, fileBytes, type Order } from "../../servers/work.ts";

export interface Feature {
  name: string;
  title: string;
  /** What the size counts, and the usual one. */
  unit: string;
  usual: number;
  /** An interface is measured if it can do this. */
  needs: Ability;
  /** Puts on the server what the job reads. */
  prepare(size: number, server: Server): Work | Promise<Work>;
}

export type Ability = "crowd" | "send" | "converse" | "get" | "list" | "download";

export type Work = Pick<Load, "job" | "clients" | "most">;

export const FEATURES: readonly Feature[] = [
  {
    name: "short-tasks",
    title: "Short tasks",
    unit: "clients",
    usual: 8,
    needs: "crowd",
    prepare: (clients) => ({ job: shortTask, clients }),
  },
  {
    name: "big-message",
    title: "A message of JSON records, sent back as an artifact",
    unit: "kB",
    usual: 100,
    needs: "send",
    prepare(kilobytes) {
      const data = { records: Array.from({ length: kilobytes * 8 }, recordOf125Bytes) };
      return ordering(
        () => ({ kind: "echo" }),
        (_, results) => assert.deepEqual(artifactsOf(results)[0]?.[0]?.data, data),
        { data },
      );
    },
  },
  {
    name: "stream",
    title: "One streamed artifact",
    unit: "chunks",
    usual: 1000,
    needs: "send",
    prepare: (chunks) => ({
      job: {
        request: (seed) => ({
          method: "SendStreamingMessage",
          params: sending({ kind: "stream", seed, chunks }),
        }),
        check: (seed, results) => checkStreamed(results, seed, chunks),
      },
    }),
  },
  {
    name: "many-artifacts",
    title: "A task that publishes many artifacts",
    unit: "artifacts",
    usual: 50,
    needs: "send",
    prepare: (count) =>
      ordering(
        (seed) => ({ kind: "artifacts", seed, count }),
        (seed, results) => assert.deepEqual(textsOf(results), chunkTexts(seed, count)),
      ),
  },
  {
    name: "upload",
    title: "Sending a file, which the agent reads",
    unit: "MB",
    usual: 1,
    needs: "send",
    prepare(megabytes) {
      const bytes = randomBytes(megabytes * 1e6);
      const digest = hash("sha256", bytes);
      return ordering(
        () => ({ kind: "hash" }),
        (_, results) => assert.deepEqual(textsOf(results), [digest]),
        { raw: bytes.toString("base64"), filename: "noise.bin" },
      );
    },
  },
  {
    name: "download",
    title: "Downloading a file",
    unit: "MB",
    usual: 1,
    needs: "download",
    async prepare(megabytes, server) {
      const [seed, size] = [randomUUID(), megabytes * 1e6];
      const { id, artifacts } = await send(server, sending({ kind: "file", seed, size }));
      const params = { id, url: `${artifacts?.[0]?.parts[0]?.url}` };
      const bytes = fileBytes(seed, size);
      const check: Job["check"] = (_, [file]) => assert.ok(file?.bytes?.equals(bytes));
      return { job: { request: () => ({ method: "Fetch", params }), check } };
    },
  },
  {
    name: "conversation",
    title: "One more turn, for which the agent reads the conversation",
    unit: "turns",
    usual: 30,
    needs: "converse",
    async prepare(turns, server) {
      const contextId = await contextOf(server, turns);
      const order = (seed: string): Order => ({ kind: "recall", seed });
      let earlier = turns;
      const job: Job = {
        request: (seed) => ({ method: "SendMessage", params: sending(order(seed), { contextId }) }),
        check(seed, results) {
          assert.deepEqual(textsOf(results), [
            `${2 * earlier++ + 1} ${JSON.stringify(order(seed))}`,
          ]);
        },
      };
      // Each one makes the conversation longer.
      return { job, most: 5 };
    },
  },
  {
    name: "history",
    title: "Reading a task with a long history",
    unit: "questions",
    usual: 20,
    needs: "get",
    async prepare(questions, server) {
      const answers = chunkTexts(randomUUID(), questions);
      const order = sending({ kind: "interview", steps: 0, questions: questions + 1 });
      const task = await send(server, order, "TASK_STATE_INPUT_REQUIRED");
      for (const answer of answers) {
        await send(server, sending(answer, { taskId: task.id }), "TASK_STATE_INPUT_REQUIRED");
      }
      const said = answers.flatMap((answer, index) => [`Question ${index}?`, answer]);
      return reading(task, ([reply]) => {
        const history = reply?.task?.history?.map(({ parts }) => textOf(parts));
        assert.deepEqual(history?.slice(1), said);
      });
    },
  },
  {
    name: "long-log",
    title: "Reading a task whose artifact was streamed",
    unit: "chunks",
    usual: 1000,
    needs: "get",
    async prepare(chunks, server) {
      const seed = randomUUID();
      const task = await send(server, sending({ kind: "stream", seed, chunks }));
      return reading(task, (results) => checkStreamed(results, seed, chunks));
    },
  },
  {
    name: "list",
    title: "A page of a list",
    unit: "tasks",
    usual: 10,
    needs: "list",
    async prepare(pageSize, server) {
      const contextId = await contextOf(server, pageSize);
      const job: Job = {
        request: () => ({ method: "ListTasks", params: { contextId, pageSize } }),
        check(_, [page]) {
          const listed = page?.tasks?.filter((task) => task.contextId === contextId);
          assert.equal(new Set(listed?.map(({ id }) => id)).size, pageSize);
        },
      };
      return { job };
    },
  },
];

function ordering(order: (seed: string) => Order, check: Job["check"], ...more: Part[]): Work {
  const request: Job["request"] = (seed) => ({
    method: "SendMessage",
    params: sending(order(seed), {}, ...more),
  });
  return { job: { request, check } };
}

function reading({ id }: Task, check: (results: Result[]) => void): Work {
  const request: Job["request"] = () => ({ method: "GetTask", params: { id } });
  return { job: { request, check: (_, results) => check(results) } };
}

/** Some interfaces join chunks, so only their sum is checked. */
function checkStreamed(results: Result[], seed: string, chunks: number): void {
  assert.deepEqual(textsOf(results), [chunkTexts(seed, chunks).join("")]);
}

async function contextOf(server: Server, tasks: number): Promise<string> {
  const add = (contextId?: string): Promise<Task> =>
    send(server, sending({ kind: "short", seed: randomUUID() }, { contextId }));
  const { contextId } = await add();
  await mapAtMost(16, Array(tasks - 1).fill(contextId), add);
  return contextId;
}

function recordOf125Bytes(_: unknown, index: number): object {
  return {
    id: randomUUID(),
    place: index,
    price: index / 4,
    tags: ["naïve", "東京"],
    note: 'a "quoted"\nline',
  };
}
